"""Project folders: loading, starting and checking one."""
