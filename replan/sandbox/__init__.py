"""Isolated commands, copy-on-write views and the capture of deltas."""
