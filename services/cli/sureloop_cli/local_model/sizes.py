"""How many tokens the local model takes."""

# Each token of SmolLM2-1.7B's context holds 0.2 MB of memory, used or not.
SMOLLM_CONTEXT_TOKENS = 5120
# What our template adds to a request, which its sender cannot count.
TEMPLATE_TOKENS = 1024
# At temperature 0 a small model that starts to repeat itself never stops.
SMOLLM_REPLY_TOKENS = 512
OWN_FILE_CONTEXT_TOKENS = 8192


def prompt_tokens(*, own_file: bool) -> int:
    if own_file:
        return OWN_FILE_CONTEXT_TOKENS * 3 // 4
    return SMOLLM_CONTEXT_TOKENS - TEMPLATE_TOKENS - SMOLLM_REPLY_TOKENS
