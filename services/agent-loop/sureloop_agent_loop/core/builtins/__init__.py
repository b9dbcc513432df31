"""The tools that the platform itself gives to a model."""
