"""Times pymr against its peers and against the cost of the user's own functions."""
