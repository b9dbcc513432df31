"""`python -m sureloop_cli.cluster`: separate services on real servers, on one machine and without Docker."""
