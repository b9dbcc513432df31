"""From the log, as it grows, to a run's AG-UI events."""
