"""Serving the operations of an OpenAPI specification as tools."""
