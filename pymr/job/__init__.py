"""The job model: what users write."""
