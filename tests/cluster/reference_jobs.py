"""The classic teaching jobs, as a user's job file."""

import os

import pymr


def words(_, line):
    for word in line.split():
        yield word, 1


def add(key, counts):
    yield key, sum(counts)


def outputs(_, line):
    name, *amounts = line.split("\t")
    for amount in amounts:
        yield name, int(amount)


class Average(pymr.Reducer):
    def setup(self, context):
        context.write("生产线", "平均值")

    def reduce(self, name, amounts, context):
        context.write(name, round(sum(amounts) / len(amounts), 2))


def words_by_file(_, line, context):
    for word in line.split():
        yield f"{word}_{os.path.basename(context.input_path)}", 1


def count_by_file(key, ones):
    word, file = key.split("_")
    yield word, f"{file}:{sum(ones)}"


def join_files(word, postings):
    yield word, ";".join(postings)


word_count = pymr.Job(mapper=words, reducer=add)
combined_count = pymr.Job(mapper=words, combiner=add, reducer=add)
average = pymr.Job(mapper=outputs, reducer=Average)
index = pymr.Job(mapper=words_by_file, combiner=count_by_file, reducer=join_files)
