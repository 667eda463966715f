"""What every process shares: settings, masking, logs and the workflow's messages."""
