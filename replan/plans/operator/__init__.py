"""What an operator can do to a run."""
