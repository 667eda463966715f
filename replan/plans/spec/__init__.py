"""The task file: its types, how it is read, and what makes it valid."""
