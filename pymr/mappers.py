"""Mappers that run in native code, for use in any job."""

from pymr._mappers import WholeLines, Words

#: Emits (word, 1) for each word. Words end at space, tab, CR, LF and form feed, as in Hadoop.
words = Words()
#: Emits (line, None), so that the shuffle sorts the lines.
lines = WholeLines()
