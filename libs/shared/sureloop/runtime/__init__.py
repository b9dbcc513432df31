"""What every process needs: outages, background tasks, TLS, `.env` and child processes."""
