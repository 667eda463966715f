"""Writing a result into the user's folder, never over their own edits."""
