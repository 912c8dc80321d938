"""A short, seeded round of the fuzz targets, which needs no fuzzer."""

import random

import pytest

from tests.fuzz.targets import TARGETS


def mutated(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        data[start : start + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
    return bytes(data)


@pytest.mark.parametrize("name", TARGETS)
def test_decoders_read_good_input_and_survive_bad(name):
    target, make_seeds = TARGETS[name]
    seeds, chance = make_seeds(), random.Random(0)
    assert all(map(target, seeds))
    accepted = [target(mutated(chance.choice(seeds), chance)) for _ in range(3000)]
    assert 0.02 < sum(accepted) / len(accepted) < 0.98
