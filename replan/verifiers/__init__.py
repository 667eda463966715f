"""Learned rankers, on a GPU or the CPU. They need torch and transformers, and nothing else of Replan."""
