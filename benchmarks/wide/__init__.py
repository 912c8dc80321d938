"""Times each of pymr's features against its floor."""
