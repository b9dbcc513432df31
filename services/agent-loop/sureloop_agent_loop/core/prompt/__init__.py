"""Building a model's request from the log, within its budget of tokens."""
