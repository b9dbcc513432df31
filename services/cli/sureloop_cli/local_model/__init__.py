"""A model on this machine, for `sureloop dev` when no provider is set.

Importing this needs nothing from the `local` extra: only the child process uses it.
"""

from sureloop_cli.local_model.supervisor import Endpoint, LocalModel, LocalModelNotReady

__all__ = ["Endpoint", "LocalModel", "LocalModelNotReady"]
