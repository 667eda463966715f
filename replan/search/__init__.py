"""Search inside a node, as pure functions of the log of candidates."""
