"""The programs that are timed: each task, written for each engine."""
