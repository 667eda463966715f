"""The rules that all the others build on, such as budgets, claims, effects and escalations."""
