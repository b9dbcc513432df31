"""`make cluster`: the separate services on real servers, on one machine and without Docker."""
