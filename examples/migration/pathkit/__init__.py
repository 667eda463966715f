"""Small helpers for paths. They take and return strings."""
