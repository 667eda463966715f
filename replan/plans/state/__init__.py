"""A run in memory: its records, its events and every state machine."""
