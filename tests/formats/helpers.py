import bz2
import gzip
import lzma
import sys
import zlib
from dataclasses import dataclass

import pytest

import pymr
from pymr.formats import InputFormat, StreamFormat

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Deflate:
    compress = zlib.compress

    @staticmethod
    def decompress(data):
        """Every member, where zlib.decompress stops after the first."""
        member = zlib.decompressobj()
        return data and member.decompress(data) + Deflate.decompress(member.unused_data)


MODULES = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd, "deflate": Deflate}


def failure(action, *arguments, **options):
    """The message of the job that fails in `action`, which must not be a crash."""
    with pytest.raises(pymr.JobFailed) as caught:
        action(*arguments, **options)
    assert not caught.value.traceback
    return str(caught.value)


def contents(folder):
    return b"".join(part.read_bytes() for part in sorted(folder.glob("part-*")))


def map_tasks(result):
    return result.counters["Job Counters"]["Launched map tasks"]


@dataclass(frozen=True)
class FixedWidth(InputFormat, StreamFormat):
    """A user's own format: five digits of key and five of value, with no line ends."""

    compression: str | None = None
    splittable = True

    def read(self, source):
        stream = source.open()
        position = stream.seek(-(-source.start // 10) * 10)
        while (record := stream.read(10)) and source.owns(position):
            try:
                yield int(record[:5]), int(record[5:])
            except ValueError as error:
                source.bad_record(position, error)
            position += 10

    def encode(self, key, value):
        return b"%05d%05d" % (key, value)
