"""Model calls, prompts and the local model."""
