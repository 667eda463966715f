"""The author's checks, which alone accept work."""
