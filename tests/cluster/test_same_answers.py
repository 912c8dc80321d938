"""A job gives the same output and the same record counters on YARN as on this machine."""

import csv
import gzip
import io
import random

import pyarrow.parquet
import pytest

import pymr
from pymr.storage import filesystem
from tests.cluster import jobs
from tests.remote import seaweed
from tests.remote.commands import command
from tests.remote.contract import ODD_NAME, get, names, put

#: The others depend on how the work was cut.
EXACT = ("Map input records", "Map output records", "Reduce input groups", "Reduce output records")


@pytest.fixture
def text(folder):
    """Three map tasks' worth of words, some of them compressed."""
    rng = random.Random(5)

    def lines(count):
        words = (
            f"w{rng.randrange(999)} é{rng.randrange(10 ** rng.randrange(6))}" for _ in range(count)
        )
        return "".join(line + rng.choice(["\n", "\r\n", " 词\n"]) for line in words).encode()

    put(f"{folder}/in/a.txt", lines(8000))
    put(f"{folder}/in/b.gz", gzip.compress(lines(3000)))
    put(f"{folder}/in/empty")
    return f"{folder}/in"


def records(part):
    if part.endswith(".parquet"):
        return pyarrow.parquet.read_table(io.BytesIO(get(part))).to_pylist()
    return (gzip.decompress(get(part)) if part.endswith(".gz") else get(part)).splitlines(True)


def exact_counters(result):
    return [
        [
            [stage.counters["Map-Reduce Framework"].get(name) for name in EXACT],
            stage.counters.get("mine"),
        ]
        for stage in result.stages
    ]


def compare(job, inputs, folder, yarn, **settings):
    settings = {"split_size": 50_000, **settings}
    local = pymr.run_sync(job, inputs, f"{folder}/local", **settings)
    remote = pymr.run_sync(job, inputs, f"{folder}/yarn", cluster=yarn, **settings)
    ours, theirs = (list(map(records, result.parts)) for result in (local, remote))
    last = job.stages[-1]
    if last.is_map_only or last.partitioner is pymr.by_range:
        ours, theirs = ([each for part in parts for each in part] for parts in (ours, theirs))
    else:
        assert names(f"{folder}/yarn") == names(f"{folder}/local")
    assert any(ours) and theirs == ours
    assert exact_counters(remote) == exact_counters(local)
    assert remote.skipped == local.skipped
    assert names(f"{folder}/yarn") == ["_SUCCESS", *(p.rpartition("/")[2] for p in remote.parts)]
    return remote


@pytest.mark.parametrize("name", jobs.JOBS)
def test_same_answer(name, text, folder, yarn):
    allowed = 100 * (name == "bad records")
    result = compare(jobs.JOBS[name], text, folder, yarn, max_bad_records=allowed)
    assert result.stages[0].counters["Job Counters"]["Launched map tasks"] >= 3
    assert bool(result.skipped) == bool(allowed)
    if name == "by_range":
        sizes = [len(get(part)) for part in result.parts]
        assert len(sizes) == 3 and max(sizes) < 1.3 * min(sizes)
    if name == "heading over an empty part":
        assert get(result.parts[1]) == b"heading\t1\n"


def table(*rows):
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue().encode()


@pytest.mark.parametrize("large", [False, True])
def test_a_join_of_csv_files_with_sorted_values(folder, yarn, monkeypatch, large):
    for module in ["engine.planning", "hadoop.stage"] if large else []:
        monkeypatch.setattr(f"pymr.{module}.ANCHOR_STEP", 10_000)  # So rows are found beforehand.
    rng = random.Random(6)
    orders = [(rng.randrange(50), rng.randrange(99) / 4, f'a,"{n}"\nb') for n in range(3000)]
    users = table(("id", "name"), *((n, f"用户{n}") for n in range(50)))
    put(f"{folder}/users.csv.gz", gzip.compress(users))
    put(f"{folder}/orders.csv", table(("user", "amount", "note"), *orders))
    inputs = {"orders": f"{folder}/orders.csv", "users": f"{folder}/users.csv.gz"}
    compare(jobs.join, inputs, folder, yarn)


def test_a_pack_that_is_made_holds_the_libraries_that_the_job_needs(text, folder):
    def words(_, line):
        import psutil

        return [(word, int(psutil.pid_exists(1))) for word in line.split()]

    job = pymr.Job(mapper=words, reducer=pymr.sum, output_format=pymr.formats.Parquet())
    compare(job, text, folder, pymr.Yarn(), split_size=None)


def test_tasks_read_and_write_s3_themselves(yarn, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with seaweed.Seaweed(seaweed.weed(), tmp_path) as server:
        given = {
            "fs.s3a.endpoint": f"http://127.0.0.1:{server.port}",
            "fs.s3a.endpoint.region": "us-east-1",
            "fs.s3a.access.key": seaweed.KEY,
            "fs.s3a.secret.key": seaweed.SECRET,
            "mapreduce.map.env.AWS_EC2_METADATA_DISABLED": "true",
            "mapreduce.reduce.env.AWS_EC2_METADATA_DISABLED": "true",
        }
        flags = [f"-D{name}={value}" for name, value in given.items()]
        server.client().mkdir("data")
        command("fs", *flags, "-put", "-", "s3://data/in", input=b"b a b\n")
        flags_of_run = [*flags, "--cluster", "yarn", "--python", yarn.python]
        command("run", "wordcount", "s3://data/in", "-o", "s3://data/out", *flags_of_run)
        assert command("fs", *flags, "-cat", "s3://data/out/*").stdout == b"a\t1\nb\t2\n"


def test_many_runs_and_segments_of_many_chunks(folder, yarn):
    def blobs(number, _):
        rng = random.Random(number)
        return ((rng.randrange(500), rng.randbytes(20_000).hex()) for _ in range(1000))

    def digest(key, values):
        yield key, pymr.hash(tuple(value[::999] for value in values))

    job = pymr.Job(mapper=blobs, reducer=digest, reducers=2)
    small = pymr.Yarn(python=yarn.python, conf={"mapreduce.map.memory.mb": 576})
    compare(job, pymr.Items([None] * 3), folder, small)


def test_a_combiner_that_changes_keys_gets_whole_files(folder, yarn):
    from tests.cluster.reference_jobs import index

    put(f"{folder}/in/1.html", b"a b a\n" * 900)
    put(f"{folder}/in/2.html", b"b\n")
    finely = pymr.Yarn(python=yarn.python, conf={"mapreduce.job.maps": 2})
    result = pymr.run_sync(index, f"{folder}/in", cluster=finely)
    assert result.pairs == [("a", "1.html:1800"), ("b", "1.html:900;2.html:1")]


def test_local_files_go_up_and_the_output_comes_down(tmp_path, yarn):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / ODD_NAME).write_bytes(b"a b\n")
    (tmp_path / "in" / "more.gz").write_bytes(gzip.compress(b"b c\n"))
    job = pymr.Job(mapper=lambda _, line, context: [(line, context.input_path)])
    result = pymr.run_sync(job, tmp_path / "in", tmp_path / "out", cluster=yarn)
    assert result.parts == [str(tmp_path / "out" / "part-r-00000")]
    assert get(result.parts[0]).decode().replace(f"{tmp_path}/in/", "") == (
        f"a b\t{ODD_NAME}\nb c\tmore.gz\n"
    )


@pytest.mark.parametrize("route", ["client", "rest"])
def test_names_paths_and_params_stay_text(cluster, folder, yarn, tmp_path, route):
    touch = f"touch {tmp_path}/ran"
    hostile = f"'\"; {touch}; $({touch}) `{touch}` ${{user.name}} {{{{PWD}}}} </value>&é词\\ ,"
    put(source := f"{folder}/{ODD_NAME}/{ODD_NAME}", b"line\n")
    job = pymr.Job(
        mapper=lambda _, line, context: [
            (context.input_path, context.params["p"] == hostile + "\n\0")
        ],
        name=hostile,
    )
    conf = {"pymr.submit": route, "my.note": hostile}
    result = pymr.run_sync(
        job,
        source,
        f"{folder}/out {ODD_NAME}",
        params={"p": hostile + "\n\0"},
        cluster=pymr.Yarn(python=yarn.python, conf=conf),
    )
    assert get(result.parts[0]).decode() == f"{source}\tTrue\n"
    newest = max(cluster.applications(), key=lambda app: app["id"])
    assert newest["name"].replace("\u2060", "") == hostile
    assert not (tmp_path / "ran").exists()


def test_a_user_who_is_not_the_clusters_own(folder, yarn, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")
    rest = pymr.Yarn(python=yarn.python, conf={"pymr.submit": "rest"})
    out = f"hdfs:///user/guest/{folder.rpartition('/')[2]}"
    (part,) = pymr.run_sync(jobs.count, pymr.Items(["a a"]), out, cluster=rest).parts
    assert get(part) == b"a\t2\n"
    assert filesystem(part, {}).status(part).owner == "guest"


def test_modules_that_only_a_sentinel_or_an_inner_scope_names_are_shipped(
    yarn, tmp_path, monkeypatch
):
    (tmp_path / "marks.py").write_text("ABSENT = object()")
    (tmp_path / "outer").mkdir()
    (tmp_path / "outer/__init__.py").touch()
    (tmp_path / "outer/inner.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    # A script's own import statements are not read, where those of this file would be.
    script = (
        "import outer.inner\nfrom marks import ABSENT\n"
        "mapper = lambda position, item: ((outer.inner.ANSWER, each is ABSENT) for each in [item])"
    )
    exec(script, names := {"__name__": "__main__"})
    cluster = pymr.Yarn(python=yarn.python)
    result = pymr.run_sync(pymr.Job(mapper=names["mapper"]), pymr.Items([0]), cluster=cluster)
    assert result.pairs == [(42, False)]
