"""Private tables for each user, which a model fills and asks about in SQL."""

from .tools import tables

__all__ = ["tables"]
