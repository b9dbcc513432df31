"""SQLite, PostgreSQL and MySQL behind one interface, with each one's quirks."""
