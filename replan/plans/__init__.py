"""What a plan is and how it moves. Pure: no I/O, clock, Temporal or SQL."""
