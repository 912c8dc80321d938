"""The job page: live, saved as a report, or in a notebook.

It reads a run's `Tracker`, and imports nothing from the engine.
"""
