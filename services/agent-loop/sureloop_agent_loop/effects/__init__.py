"""What the worker does once a decision is in the log: call models, send messages, erase."""
