"""A real Hadoop cluster on one machine, and the tests that need it."""
