"""A client of the public HTTP API. `AsyncClient` does the work, and `Client` waits for it."""
