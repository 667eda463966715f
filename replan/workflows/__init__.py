"""Temporal workflows: order, waits and timers."""
