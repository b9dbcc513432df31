"""What crosses the bus: events, their topics and the values that they hold."""
