"""Temporal activities: they join plans, storage, sandbox, checks and models."""
