"""The `sureloop` command: the only code that imports the services."""
