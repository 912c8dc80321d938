"""The examples, run as their first lines say, against known answers or plain Python."""

import ast
import csv
import gzip
import json
import math
import random
import re
import shlex
import socket
import subprocess
import sys
import time
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES, DATA = ROOT / "examples", ROOT / "examples" / "data"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done


def run_example(job, *arguments):
    return python("-m", "pymr", "run", f"examples/{job}", *arguments)


def rows(done):
    return [line.split("\t") for line in done.stdout.splitlines()]


def counters(done):
    return {name: int(n) for name, n in re.findall(r"^\s+(\S.*)=(\d+)$", done.stderr, re.MULTILINE)}


def shown_commands():
    for path in sorted(EXAMPLES.glob("*.py")):
        if path.name != "web_endpoint.py":
            lines = ast.get_docstring(ast.parse(path.read_bytes())).splitlines()
            yield from (" ".join(line.split()) for line in lines[2:])


@pytest.mark.parametrize("command", list(shown_commands()))
def test_the_commands_shown_work(command):
    assert python(*shlex.split(command)[1:]).stdout


def test_word_count_with_no_combiner(tmp_path):
    done = run_example("word_count.py", DATA / "song.txt", "-o", tmp_path / "out")
    assert (tmp_path / "out" / "part-r-00000").read_text() == (
        "I\t3\nWhen\t1\nYou\t1\nam\t1\nbelieve\t1\ncan\t1\ndown\t1\nfly\t1\nme\t1\nraise\t1\nup\t1\n"
    )
    expected = {
        "Map input records": 3,
        "Map output records": 13,
        "Combine input records": 0,
        "Reduce input groups": 11,
        "Reduce input records": 13,
        "Reduce output records": 11,
        "Bytes Read": 51,
        "Bytes Written": 69,
    }
    assert {name: counters(done)[name] for name in expected} == expected


@pytest.mark.parametrize(
    "job", ["word_count.py:combined", "word_count.py:built_in", "word_count_classes.py"]
)
def test_word_count_with_a_combiner(job):
    # With an idle worker, a task that is held up is cut in two, and each half is combined apart.
    done = run_example(job, DATA / "hello.txt", "--workers", 1)
    assert done.stdout == "a\t1\nbye\t1\nhello\t1\nis\t1\ntest\t1\nthis\t1\ntxt\t1\nworld\t2\n"
    expected = {
        "Map input records": 3,
        "Map output records": 9,
        "Combine input records": 9,
        "Combine output records": 8,
        "Reduce input groups": 8,
        "Reduce input records": 8,
        "Reduce output records": 8,
        "Bytes Read": 41,
        "Bytes Written": 51,
    }
    assert {name: counters(done)[name] for name in expected} == expected


def test_average():
    averages = [["L_1", "366.3333333333333"], ["L_2", "427.0"], ["L_3", "457.0"]]
    path = DATA / "production.tsv"
    assert rows(run_example("average.py", path)) == [["生产线", "平均产量"], *averages]
    assert rows(run_example("average.py:built_in", path)) == averages


@pytest.mark.parametrize("job", ["inverted_index.py", "inverted_index.py:chained"])
@pytest.mark.parametrize(("parts", "order"), [(1, list), (3, sorted)])
def test_inverted_index(job, parts, order):
    assert order(rows(run_example(job, DATA / "pages", "--reducers", parts))) == [
        ["better", "1.html:1;3.html:1"],
        ["hadoop", "1.html:3;2.html:1;3.html:1"],
        ["hbase", "2.html:3;3.html:1"],
        ["is", "1.html:1;2.html:1;3.html:1"],
        ["nice", "2.html:1"],
        ["spark", "3.html:3"],
    ]


def test_only_the_chained_index_takes_a_file_larger_than_a_batch(tmp_path, cli):
    (tmp_path / "big").write_text("".join(f"w{n % 30_000}\n" for n in range(60_000)))
    job, flags = f"{EXAMPLES}/inverted_index.py", ["big", "--workers", "1", "--memory", "1MB"]
    refused = cli("run", job, *flags)
    assert (refused.returncode, refused.stdout) == (1, "") and "then" in refused.stderr
    expected = sorted([f"w{n}", "big:2"] for n in range(30_000))
    assert rows(cli("run", f"{job}:chained", *flags)) == expected


def test_sessions(tmp_path):
    pick, times = random.Random(1), defaultdict(list)
    for number in range(3):
        with gzip.open(tmp_path / f"{number}.log.gz", "wt") as log:
            for _ in range(500):
                user = f"user{pick.randrange(20)}"
                times[user].append(datetime(2024, 5, 1) + timedelta(minutes=pick.randrange(3000)))
                print(times[user][-1].isoformat(), user, "/", file=log)
    expected = []
    for user in sorted(times):
        visits = []
        for moment in sorted(times[user]):
            if not visits or moment - visits[-1][-1] > timedelta(minutes=30):
                visits.append([])
            visits[-1].append(moment)
        expected += [[user, str(each[0]), str(each[-1]), str(len(each))] for each in visits]
    assert rows(run_example("sessions.py", tmp_path)) == expected


def test_join():
    def table(name, delimiter):
        text = (DATA / "shop" / name).read_text("utf-8")
        return list(csv.DictReader(text.splitlines(), delimiter=delimiter))

    expected = [
        [order["order"], user["name"], user["city"], order["item"], order["price"]]
        for user in table("users.csv", ",")
        for order in table("orders.csv", ";")
        if order["user"] == user["id"]
    ]
    done = run_example("join.py", f"orders={DATA}/shop/orders.csv", f"users={DATA}/shop/users.csv")
    assert rows(done) == expected
    assert counters(done)["orders with no user"] == 1


def test_tf_idf():
    books = {path.name: path.read_text().lower().split() for path in (DATA / "books").iterdir()}
    holders = Counter(word for words in books.values() for word in set(words))
    expected = {
        (word, name): count / len(words) * math.log(len(books) / holders[word])
        for name, words in books.items()
        for word, count in Counter(words).items()
    }
    found = rows(run_example("tf_idf.py", DATA / "books"))
    assert [((word, name), float(weight)) for word, name, weight in found] == sorted(
        expected.items()
    )


def test_page_rank():
    links = [line.split("\t") for line in (DATA / "links.tsv").read_text().splitlines()]
    degrees = Counter(page for page, _ in links)
    ranks = {page: 1.0 for link in links for page in link}
    for _ in range(200):
        ranks = {
            page: 0.15 + 0.85 * sum(ranks[a] / degrees[a] for a, b in links if b == page)
            for page in ranks
        }
    found = rows(python("examples/page_rank.py", DATA / "links.tsv"))
    assert [page for page, _ in found] == sorted(ranks, key=ranks.get, reverse=True)
    assert {page: float(rank) for page, rank in found} == pytest.approx(ranks, abs=1e-4)


@pytest.fixture
def serve():
    """Starts the web example, and returns a connection to it and its log."""
    servers = []

    def start(*inputs):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, EXAMPLES / "web_endpoint.py", str(port), *inputs]
        servers.append(server := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        connection = HTTPConnection("127.0.0.1", port)
        while server.poll() is None:
            try:
                connection.connect()
                return connection, server.stderr
            except ConnectionRefusedError:
                time.sleep(0.05)
        pytest.fail(server.stderr.read())

    yield start
    for server in servers:
        server.terminate()
        server.communicate()


def test_the_endpoint_streams_the_counts(serve):
    connection, _ = serve(DATA / "books")
    connection.request("GET", "/words?prefix=s")
    words = " ".join(path.read_text() for path in (DATA / "books").iterdir()).split()
    expected = sorted(Counter(word for word in words if word.startswith("s")).items())
    assert [tuple(json.loads(line)) for line in connection.getresponse()] == expected
    connection.close()


def test_the_endpoints_job_ends_when_the_client_leaves(serve, tmp_path):
    (tmp_path / "words").write_text("a b c d\n" * 1_000_000)
    connection, log = serve(*[tmp_path / "words"] * 1000)
    connection.request("GET", "/words")
    events = (line for line in log if line.startswith("INFO:pymr:job_"))
    assert "starts" in next(events)
    connection.close()
    assert "cancelled" in next(events)
