"""`sureloop chat`: a terminal client that uses only the public HTTP API."""
