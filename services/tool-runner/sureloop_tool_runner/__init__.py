"""The toolsets that come with Sureloop. They use the public SDK only, as any team's would."""

from sureloop_tool_runner.calendar import calendar

TOOLSETS = (calendar,)

__all__ = ["TOOLSETS"]
