"""Mending a failed node: retries, repairs and bridges."""
