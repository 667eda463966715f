"""What the client and the activities share: the store, submission, waking a workflow, and schedules."""
