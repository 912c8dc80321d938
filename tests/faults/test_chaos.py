import asyncio

from tests.faults.chaos import play


def test_a_short_round_of_chaos(place):
    tally = asyncio.run(play(place, range(10)))
    assert tally["identical"] + tally["failed clearly"] + tally["old or new output, whole"] == 10
    assert tally["identical, after a task was tried again"] + tally["failed clearly"]
