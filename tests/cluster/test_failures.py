"""What a job on YARN survives, and how it fails when it must."""

import asyncio
import contextlib
import os
import sys
import time

import psutil
import pytest

import pymr
from pymr.hadoop import shipping
from pymr.packing import Label
from tests.cluster.jobs import count
from tests.remote.contract import get, names, put

ITEMS = pymr.Items(["a b", "b"])


def gated(gate, lines=1, pause=0):
    """A word count that, after some lines, says so and waits for the file `gate`."""
    seen = []

    def words(_, line):
        time.sleep(pause)
        seen.append(None)
        if len(seen) == lines:
            with open(f"{gate}.reached", "w"):
                pass
            while not os.path.exists(gate):
                time.sleep(0.05)
        return [(word, 1) for word in line.split()]

    return pymr.Job(mapper=words, reducer=pymr.sum)


async def at_gate(gate, running):
    async for _ in running.progress():
        if os.path.exists(f"{gate}.reached"):
            return
    await running
    pytest.fail("the job ended before its gate")


def interrupted(job, source, output, yarn, gate, disturb):
    async def run():
        async with pymr.Engine() as engine:
            running = engine.submit(job, source, output, cluster=yarn)
            await at_gate(gate, running)
            disturb()
            gate.touch()
            return await running

    return asyncio.run(run())


def newest(cluster):
    return max(cluster.applications(), key=lambda app: app["id"])


def test_a_job_reads_through_a_namenode_failover(cluster, folder, yarn, tmp_path):
    for number in range(6):
        put(f"{folder}/in/{number}", b"a b\n" * 1000)
    gate, before = tmp_path / "gate", cluster.active_namenode()

    def disturb():
        gate.touch()  # So the task meets the time in which no NameNode is active.
        cluster.fail_over()

    job = gated(gate, lines=1500, pause=0.001)
    result = interrupted(job, f"{folder}/in", f"{folder}/out", yarn, gate, disturb)
    assert cluster.active_namenode() != before
    assert get(result.parts[0]) == b"a\t6000\nb\t6000\n"
    assert result.counters["Job Counters"]["Launched map tasks"] == 1


@pytest.mark.parametrize("victim", ["org.apache.hadoop.mapred.YarnChild", "pymr.hadoop.node"])
def test_a_killed_task_runs_again_and_counts_once(cluster, folder, yarn, tmp_path, victim):
    def disturb():
        (process,) = cluster.processes(victim)
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):  # It may have ended with its parent.
                each.kill()

    gate = tmp_path / "gate"
    result = interrupted(gated(gate, lines=2), ITEMS, f"{folder}/out", yarn, gate, disturb)
    assert get(result.parts[0]) == b"a\t1\nb\t2\n"
    assert result.counters["Job Counters"]["Launched map tasks"] == 2
    assert result.counters["Map-Reduce Framework"]["Map input records"] == 2


def test_cancelling_kills_the_application(cluster, folder, yarn, tmp_path):
    async def run():
        async with pymr.Engine() as engine:
            running = engine.submit(gated(tmp_path / "gate"), ITEMS, f"{folder}/out", cluster=yarn)
            await at_gate(tmp_path / "gate", running)
            running.cancel()
            await running

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(run())
    app = newest(cluster)
    assert app["state"] == "KILLED"
    assert names(folder) == []
    hadoops = names(f"hdfs:///tmp/hadoop-yarn/staging/{app['user']}/.staging")
    assert app["id"].replace("application", "job") not in hadoops


@pytest.mark.parametrize("route", ["client", "rest"])
def test_cancelling_while_submitting_leaves_nothing_running(cluster, yarn, route):
    async def run():
        settings = {"cluster": yarn, "conf": {"pymr.submit": route}}
        await asyncio.wait_for(pymr.run(count, ITEMS, **settings), 1)

    before = {app["id"] for app in cluster.applications()}
    with pytest.raises(TimeoutError):
        asyncio.run(run())
    time.sleep(5)
    new = [app for app in cluster.applications() if app["id"] not in before]
    assert all(app["state"] in ("KILLED", "FAILED") for app in new)


def test_a_tasks_traceback_comes_back(cluster, folder, yarn):
    def divide(_, line):
        yield line, 1 / int(line)

    put(f"{folder}/in", b"1\n0\n")
    with pytest.raises(pymr.JobFailed) as failure:
        pymr.run_sync(pymr.Job(mapper=divide), f"{folder}/in", f"{folder}/out", cluster=yarn)
    assert (failure.value.task, failure.value.where) == ("map task 0", f"{folder}/in, line 2")
    assert "yield line, 1 / int(line)" in failure.value.traceback
    assert "ZeroDivisionError" in failure.value.traceback
    assert newest(cluster)["state"] == "KILLED"
    assert names(folder) == ["in"]


def test_a_connection_error_is_tried_again_and_then_shown(yarn):
    def refuse(key, _):
        raise ConnectionError("the service is down")

    job = pymr.Job(reducer=refuse)
    with pytest.raises(pymr.JobFailed, match=r"(?s)reduce task 0 failed 2 times.*service is down"):
        pymr.run_sync(job, ITEMS, cluster=yarn, attempts=2)


def test_a_crash_is_reported_with_its_log(yarn):
    job = pymr.Job(mapper=lambda *_: os.abort())
    with pytest.raises(pymr.JobFailed, match=r"crashed.*http://"):
        pymr.run_sync(job, ITEMS, cluster=yarn, attempts=1)


def test_a_slow_task_that_shows_signs_of_life_is_not_timed_out(yarn):
    def slow(_, line, context):
        for _ in range(110):
            time.sleep(0.5)
            context.status("working")
        yield line, 1

    conf = {"mapreduce.task.timeout.check-interval-ms": "500"}
    # Hadoop's clock also runs while the task's JVM starts.
    settings = {"task_timeout": 45, "attempts": 1, "conf": conf, "cluster": yarn}
    assert pymr.run_sync(pymr.Job(mapper=slow), pymr.Items(["a"]), **settings).pairs == [("a", 1)]


# Some of these start containers. Hadoop's own clients would go on trying for 15 minutes.
@pytest.mark.timeout(300, func_only=True)
class TestPromptErrors:
    @pytest.mark.parametrize("route", ["client", "rest"])
    def test_an_unknown_queue(self, yarn, route):
        lost = pymr.Yarn(python=yarn.python, queue="nope", conf={"pymr.submit": route})
        with pytest.raises(pymr.ClusterError, match="unknown queue: nope"):
            pymr.run_sync(count, ITEMS, cluster=lost)

    @pytest.mark.timeout(60, func_only=True)
    @pytest.mark.parametrize(
        ("name", "cause"),
        [
            ("yarn.resourcemanager.webapp.address", "a ResourceManager at http://localhost:1 "),
            ("dfs.namenode.rpc-address.pymr.nn1", "a NameNode at localhost:1 "),
        ],
    )
    def test_an_unreachable_cluster(self, yarn, name, cause):
        conf = {name: "localhost:1", name.replace("nn1", "nn2"): "localhost:1"}
        with pytest.raises(pymr.ClusterError, match=f"cannot reach {cause}"):
            pymr.run_sync(count, ITEMS, cluster=yarn, conf=conf)

    def test_a_denied_path(self, folder, yarn, monkeypatch):
        monkeypatch.setenv("HADOOP_USER_NAME", "guest")
        with pytest.raises(pymr.UsageError, match="/out: Permission denied: user=guest"):
            pymr.run_sync(count, ITEMS, f"{folder}/out", cluster=yarn)
        with pytest.raises(pymr.ClusterError, match="Permission denied: user=guest"):
            pymr.run_sync(count, ITEMS, cluster=yarn, conf={"pymr.staging.dir": folder})

    def test_an_existing_output(self, cluster, folder, yarn):
        before = len(cluster.applications())
        with pytest.raises(pymr.UsageError, match="already exists"):
            pymr.run_sync(count, ITEMS, folder, cluster=yarn)
        assert len(cluster.applications()) == before

    def test_a_python_that_is_not_on_the_nodes(self, cluster):
        with pytest.raises(pymr.ClusterError, match=r"could not start.*no such/python.*not found"):
            pymr.run_sync(count, ITEMS, cluster=pymr.Yarn(python="/no such/python"))

    def test_another_version_on_the_nodes(self, yarn, monkeypatch):
        monkeypatch.setattr(shipping, "versions", lambda: "pymr 9 on CPython 3.99")
        here = f"CPython 3.{sys.version_info.minor}"
        with pytest.raises(pymr.ClusterError, match=rf"needs .* 3\.99, and the node has .* {here}"):
            pymr.run_sync(count, ITEMS, cluster=yarn)

    @pytest.mark.parametrize(
        ("change", "error", "cause"),
        [
            ({"platform": "Darwin arm64"}, pymr.UsageError, "made on Darwin arm64.*python="),
            ({"python": "CPython 3.99"}, pymr.UsageError, r"the pack has .* 3\.99"),
            ({"platform": "Linux s390x"}, pymr.ClusterError, "for Linux s390x, and the node is"),
        ],
    )
    def test_a_pack_that_does_not_fit(self, cluster, tmp_path, change, error, cause):
        (tmp_path / "pack").write_text(f"\0{Label.here()._replace(**change).as_mark()}\0")
        with pytest.raises(error, match=cause):
            pymr.run_sync(count, ITEMS, cluster=pymr.Yarn(pack=tmp_path / "pack"))
