"""Suites of problems, for measuring the gate and comparing strategies."""
