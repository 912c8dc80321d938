"""Moves every line through the engine unchanged."""

import pymr

job = pymr.Job(mapper=pymr.mappers.lines, reducers=0)
