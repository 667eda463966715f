"""A user's files: stored trees, snapshots of a folder, git and patches."""
