"""The word count as it is written for Hadoop: classes that write to a context.

python -m pymr run examples/word_count_classes.py examples/data/hello.txt
"""

import pymr


class Tokenizer(pymr.Mapper):
    def map(self, offset, line, context):
        for word in line.split():
            context.write(word, 1)


class Adder(pymr.Reducer):
    def reduce(self, word, counts, context):
        context.write(word, sum(counts))


job = pymr.Job(mapper=Tokenizer, combiner=Adder, reducer=Adder)
