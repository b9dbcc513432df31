"""The loop's metrics, spans and log lines."""
