"""Seeded inputs, made once and cached. A scale of 1 gives the sizes named in the docstrings."""

import functools
import gzip
import math
import re
import shutil
import string
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache" / "benchmarks"


class Unavailable(Exception):
    """This machine lacks something that an input or an engine needs."""


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """A file or folder in the cache, which `make` writes if it is not there yet."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as draft:
            make(Path(draft, name))
            Path(draft, name).rename(path)
    return path


def dataset(make: Callable[[Path, float, Random], None]) -> Callable[[float], Path]:
    @functools.wraps(make)
    def at_scale(scale: float) -> Path:
        name = make.__name__
        return cached(f"{name}-{scale:g}", lambda path: make(path, scale, Random(name)))

    return at_scale


def scaled(size: int, scale: float) -> int:
    return max(2, round(size * scale))


def write_lines(path: Path, lines: Iterable[str], encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding) as file:
        file.writelines(f"{line}\n" for line in lines)


def vocabulary(size: int, rng: Random) -> list[str]:
    """Distinct words, the shorter ones first, as a language's most frequent words are."""
    words: dict[str, None] = {}
    while len(words) < size:
        length = int(1.5 + 0.42 * math.log(len(words) + 1) + rng.random())
        words["".join(rng.choices(string.ascii_lowercase, k=length))] = None
    return list(words)


def zipf(items: list[str], count: int, rng: Random) -> list[str]:
    """Draws items with a frequency that falls as 1/rank."""
    span, uniform = len(items) + 1.0, rng.random
    return [items[int(span ** uniform()) - 1] for _ in range(count)]


def prose(words: list[str], lines: int, rng: Random) -> Iterator[str]:
    return (" ".join(zipf(words, 12, rng)) for _ in range(lines))


@dataset
def three_lines(path: Path, scale: float, rng: Random) -> None:
    write_lines(path, ["the quick brown fox", "jumps over", "the lazy dog"])


@dataset
def text(path: Path, scale: float, rng: Random) -> None:
    """43M words, Zipf over 1M: 230 MB."""
    words = vocabulary(scaled(1_000_000, scale), rng)
    write_lines(path, prose(words, scaled(3_600_000, scale), rng))


@dataset
def documents(path: Path, scale: float, rng: Random) -> None:
    """1,000 files of words, Zipf over 1M: 60 MB."""
    words = vocabulary(scaled(1_000_000, scale), rng)
    path.mkdir()
    for number in range(scaled(1000, scale)):
        write_lines(path / f"{number:05}.txt", prose(words, rng.randrange(470, 1410), rng))


@dataset
def clicks(path: Path, scale: float, rng: Random) -> None:
    """5M rows of user, time and page, for 500k users, in no order."""
    users, pages = scaled(500_000, scale), vocabulary(10_000, rng)
    rows = (
        f"u{rng.randrange(users)}\t{1_700_000_000 + rng.randrange(86_400)}\t/{page}"
        for page in zipf(pages, scaled(5_000_000, scale), rng)
    )
    write_lines(path, rows)


@dataset
def records(path: Path, scale: float, rng: Random) -> None:
    """5M lines: 500 MB."""
    write_records(path, scaled(5_000_000, scale), rng)


def write_records(path: Path, lines: int, rng: Random) -> None:
    """Lines of 100 bytes, all random but for a tab after the first ten."""
    printable = (string.ascii_letters + string.digits + "+/").encode() * 4
    step = 100_000
    with path.open("wb") as file:
        for done in range(0, lines, step):
            count = min(step, lines - done)
            block = bytearray(rng.randbytes(100 * count).translate(printable))
            block[10::100], block[99::100] = b"\t" * count, b"\n" * count
            file.write(block)


@dataset
def shop(path: Path, scale: float, rng: Random) -> None:
    """Two large tables: 2M `users` (id, name, city) and 3M `orders` (user, item, cents)."""
    count, words = scaled(2_000_000, scale), vocabulary(50_000, rng)
    users = (
        f"u{user}\t{rng.choice(words).title()}\t{rng.choice(words).title()}"
        for user in rng.sample(range(count), count)
    )
    orders = (
        f"u{rng.randrange(count)}\t{item}\t{rng.randrange(100, 50_000)}"
        for item in zipf(words, scaled(3_000_000, scale), rng)
    )
    path.mkdir()
    write_lines(path / "users", users)
    write_lines(path / "orders", orders)


@dataset
def graph(path: Path, scale: float, rng: Random) -> None:
    """300k pages, each with the pages it links to: 3M links, of which half favour a few pages."""
    pages = vocabulary(scaled(300_000, scale), rng)

    def links(count: int) -> str:
        return " ".join(zipf(pages, count, rng) + rng.choices(pages, k=count))

    shuffled = rng.sample(pages, len(pages))
    write_lines(path, (f"{page}\t{links(rng.randint(1, 9))}" for page in shuffled))


@dataset
def real_text(path: Path, scale: float, rng: Random) -> None:
    """Debian's GCIDE dictionary and Linux documentation, or the first part of them."""
    if not shutil.which("apt-get"):
        raise Unavailable("the real text comes from Debian's packages, and apt-get is missing")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        content = b"\n".join(_debian_texts(Path(folder)))
    content = content[: scaled(len(content), scale)]
    # Engines disagree on what a space is, so only the plain one is left.
    odd_spaces = re.compile(r"[^\S \n]|[\x00-\x08\x0e-\x1f]")
    write_lines(path, [odd_spaces.sub(" ", content.decode(errors="ignore"))])


def _debian_texts(folder: Path) -> Iterator[bytes]:
    def run(*command: str | Path) -> str:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"{command[0]} failed: {done.stderr.strip()}")
        return done.stdout

    versioned = re.findall(r"Depends: (linux-doc-\S+)", run("apt-cache", "depends", "linux-doc"))
    run("apt-get", "download", "dict-gcide", "linux-doc", *versioned)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, ".")
    for file in sorted(folder.rglob("*")):
        if file.is_symlink():
            continue
        if file.name.endswith((".dict.dz", ".rst.gz", ".txt.gz", ".yaml.gz")):
            yield gzip.decompress(file.read_bytes())
        elif file.suffix == ".html":
            yield file.read_bytes()
