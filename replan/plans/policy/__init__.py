"""What a model may change, and when two attempts count as the same."""
