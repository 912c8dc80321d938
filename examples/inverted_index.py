"""For each word, the files that hold it and how often.

python -m pymr run examples/inverted_index.py examples/data/pages
python -m pymr run examples/inverted_index.py:chained examples/data/pages
"""

from pathlib import Path

import pymr


def words(offset, line, context):
    file = Path(context.input_path).name
    for word in line.split():
        yield (word, file), 1


def posting(word_and_file, counts):
    word, file = word_and_file
    yield word, f"{file}:{sum(counts)}"


def postings(word, entries):
    yield word, ";".join(entries)


# The textbook form, whose combiner changes the key. That is right only while each file fits in one
# batch, so pymr fails the job on a larger file.
job = pymr.Job(mapper=words, combiner=posting, reducer=postings)

# The same steps as two jobs are right at any size.
chained = pymr.Job(mapper=words, reducer=posting).then(pymr.Job(reducer=postings))
