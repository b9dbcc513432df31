"""A private calendar for each user."""

from .tools import calendar

__all__ = ["calendar"]
