"""The HTTP API, at /api."""
