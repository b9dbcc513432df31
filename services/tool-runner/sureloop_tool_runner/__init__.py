"""The toolsets that come with Sureloop. They use the public SDK only, as any team's would."""

from sureloop_tool_runner.calendar import calendar
from sureloop_tool_runner.tables import tables

TOOLSETS = (calendar, tables)

__all__ = ["TOOLSETS"]
