"""From the log to what a client reads back: history, timelines and links."""
