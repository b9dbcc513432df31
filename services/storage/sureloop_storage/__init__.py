"""The storage service: it makes uploads safe, and keeps, serves and erases bytes."""
