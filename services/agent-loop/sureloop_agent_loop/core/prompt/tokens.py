"""Counting tokens without a tokenizer. A provider's context-length error corrects a low count."""


def estimate_tokens(text: str) -> int:
    """About four ASCII characters to a token, and one token for each character of Chinese."""
    wide = 0 if text.isascii() else min(len(text), (len(text.encode()) - len(text)) // 2)
    return (len(text) - wide + 3) // 4 + wide


def start_of(text: str, tokens: int) -> str:
    kept = text[: tokens * 4]
    while estimate_tokens(kept) > tokens:
        kept = kept[: len(kept) * 9 // 10]
    return kept


def end_of(text: str, tokens: int) -> str:
    return start_of(text[-tokens * 4 :][::-1], tokens)[::-1]
