"""How much each word says about each file: TF-IDF as a chain of three jobs.

python -m pymr run examples/tf_idf.py examples/data/books
"""

import math

import pymr


def words(offset, line, context):
    file = context.input_path.removeprefix(context.input_root)
    for word in line.lower().split():
        yield (file, word), 1


def by_file(file_and_word, count):
    file, word = file_and_word
    yield file, (word, count)


def frequencies(file, counts, context):
    context.count("files")
    total = sum(count for _, count in counts)
    for word, count in counts:
        yield word, (file, count / total)


def weights(word, files, context):
    rarity = math.log(context.counters["User"]["files"] / len(files))
    for file, frequency in files:
        yield (word, file), frequency * rarity


job = (
    pymr.Job(mapper=words, reducer=pymr.sum)
    .then(pymr.Job(mapper=by_file, reducer=frequencies))
    .then(pymr.Job(reducer=weights))
)
