"""Reading and checking a run's trail, with no trust in the database that holds it."""
