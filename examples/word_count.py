"""Count words, in three ways that give one answer.

python -m pymr run examples/word_count.py examples/data/song.txt
python -m pymr run examples/word_count.py:combined examples/data/hello.txt
python -m pymr run examples/word_count.py:built_in examples/data/books
"""

import pymr


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


job = pymr.Job(mapper=words, reducer=total)

# A combiner adds up each mapper's pairs before they are shuffled.
combined = pymr.Job(mapper=words, combiner=total, reducer=total)

# The fastest: a built-in reducer combines by itself, in native code.
built_in = pymr.Job(mapper=words, reducer=pymr.sum)
