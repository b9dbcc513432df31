"""The thread log: what happened (`entries`), what that adds up to (`state`), and where it is kept."""
