"""A durable engine for long-running plans."""
