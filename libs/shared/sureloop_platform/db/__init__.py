"""The platform's tables, and their migrations."""
