"""The work itself. A task is a plain description in and a plain outcome out."""
