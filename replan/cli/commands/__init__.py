"""One module for each group of commands. It is imported only when one of them is called."""
