"""The moment at which every time is read, and tables of cases."""

from datetime import datetime
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("America/New_York")
NOW = datetime(2026, 12, 23, 10, 20, 30, tzinfo=ZONE)  # a Wednesday


def rows(table):
    return [tuple(cell.strip() for cell in line.split("|")) for line in table.strip().splitlines()]
