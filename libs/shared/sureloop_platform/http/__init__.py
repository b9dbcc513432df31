"""Serving a FastAPI app: the gateway, storage and asr each have one."""
