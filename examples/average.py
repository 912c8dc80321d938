"""The average output of each production line, under a heading.

python -m pymr run examples/average.py examples/data/production.tsv
python -m pymr run examples/average.py:built_in examples/data/production.tsv
"""

import pymr
from pymr.formats import KeyValueText


def outputs(production_line, fields):
    for field in fields.split("\t"):
        yield production_line, int(field)


class Averages(pymr.Reducer):
    """A class sees its whole part, so the heading comes once."""

    def setup(self, context):
        yield "生产线", "平均产量"

    def reduce(self, production_line, amounts, context):
        yield production_line, sum(amounts) / len(amounts)


job = pymr.Job(mapper=outputs, reducer=Averages, input_format=KeyValueText())

# With no heading to write, a built-in is enough.
built_in = pymr.Job(mapper=outputs, reducer=pymr.mean, input_format=KeyValueText())
