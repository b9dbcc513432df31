from tests.agent_loop.models.conftest import litellm, no_real_providers, scripted

__all__ = ["litellm", "no_real_providers", "scripted"]
