"""Copies files between stores."""

import contextlib
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from pymr.storage.base import FileSystem

BLOCK_SIZE = 8 << 20


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    """A stream's content. Each block is fetched while the one before is being used."""
    with ThreadPoolExecutor(1) as ahead:
        coming = ahead.submit(stream.read, BLOCK_SIZE)
        while block := coming.result():
            coming = ahead.submit(stream.read, BLOCK_SIZE)
            yield block


def write(files: FileSystem, path: str, stream: BinaryIO) -> None:
    with files.create(path) as target:
        for block in blocks(stream):
            target.write(block)


def write_whole(files: FileSystem, path: str, stream: BinaryIO) -> None:
    """Write a file that appears complete or not at all, in place of any that was there."""
    if not files.renames:
        return write(files, path, stream)
    folder, slash, _ = path.rpartition("/")
    draft = f"{folder}{slash}.pymr-copying-{secrets.token_hex(6)}"
    try:
        write(files, draft, stream)
    except BaseException:
        with contextlib.suppress(OSError):
            files.remove(draft)
        raise
    if files.entry(path):
        files.remove(path)
    files.rename(draft, path)
