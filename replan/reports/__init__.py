"""A run or a task as people read it: summaries, previews, explanations and recipes. Pure."""
