"""`sureloop dev`: every service in one process, which follows edits."""
