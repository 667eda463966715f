"""Stored runs: committing, loading and querying them."""
