"""Runs that another system's events open, by a webhook or from a Kafka topic."""
