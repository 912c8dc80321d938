"""Hadoop Streaming's jobs, on the same engine and shuffle."""
