"""Running a plan: submission, lanes, attempts, waits and searches."""
