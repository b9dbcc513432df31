"""Agents: their format (`spec`), their files (`files`) and their stored versions (`versions`)."""
