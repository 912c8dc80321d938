"""A session in a real Jupyter kernel."""

import re
import textwrap

import psutil
import pytest
from jupyter_client.manager import KernelManager

from tests.faults.support import PATIENCE

CALLS = ["pymr.run_sync", "await pymr.run"]


class Notebook:
    def __init__(self, kernel, client):
        self.kernel, self._client = kernel, client

    def cell(self, source, cue=None, action=None):
        """What the cell shows, by stream name, media type or "error".

        `action` is called once, as soon as the running cell has printed `cue`.
        """
        shown = {}

        def show(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                before = shown.get(content["name"], "")
                shown[content["name"]] = before + content["text"]
                if cue and cue not in before and cue in shown[content["name"]]:
                    action()
            elif kind == "execute_result":
                shown.update(content["data"])
            elif kind == "error":
                shown["error"] = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))

        self._client.execute_interactive(
            textwrap.dedent(source), output_hook=show, stop_on_error=False, timeout=PATIENCE
        )
        return shown


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
            patch.setenv(name, str(folder / name))
        # Seeing this, ipykernel would not capture what child processes print.
        patch.delenv("PYTEST_CURRENT_TEST")
        patch.setenv("PYTHONUNBUFFERED", "1")  # As in many containers.
        kernel = KernelManager(transport="ipc", ip=str(folder / "socket"))
        kernel.start_kernel(cwd=folder)
    client = kernel.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=PATIENCE)
        notebook = Notebook(kernel, client)
        assert notebook.cell("import dataclasses, os, time, pymr") == {}
        yield notebook
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.mark.parametrize("call", CALLS)
def test_a_redefined_cell_runs_as_it_now_stands_and_prints_below_itself(notebook, call, tmp_path):
    for unit in ("g", "kg"):
        printed, seen = f"weighing in {unit}\n" * 2, tmp_path / unit
        source = f"""
            @dataclasses.dataclass
            class Weight:
                amount: int
                unit: str = {unit!r}

            def weigh(position, amount):
                print("weighing in {unit}")
                yield "most", Weight(amount)

            job = pymr.Job(mapper=weigh, reducer=pymr.top(1, key=lambda weight: weight.amount))
            result = {call}(job, pymr.Items([3, 5]))
            while not os.path.exists({str(seen)!r}):  # The kernel forwards prints from a thread.
                time.sleep(0.01)
            result.pairs == [("most", [Weight(5, {unit!r})])]
        """
        shown = notebook.cell(source, printed, seen.touch)
        assert shown == {"text/plain": "True", "stderr": printed}


@pytest.mark.parametrize("call", CALLS)
def test_an_error_shows_the_line_of_an_earlier_cell_and_little_else(notebook, call):
    notebook.cell("def price(position, row):\n    yield row['item'], row['prize']")
    error = notebook.cell(f"{call}(pymr.Job(mapper=price), pymr.Items([dict(item=1)]))")["error"]
    assert "yield row['item'], row['prize']" in error
    assert error.endswith("KeyError: 'prize'")
    assert len(error.splitlines()) < 50


@pytest.mark.parametrize("call", CALLS)
def test_an_interrupt_leaves_no_worker_and_no_output(notebook, call):
    notebook.cell("def stall(key, value):\n    print('stalled', flush=True)\n    time.sleep(600)")
    source = f"{call}(pymr.Job(mapper=stall), pymr.Items([1]), 'out')"
    error = notebook.cell(source, "stalled\n", notebook.kernel.interrupt_kernel)["error"]
    assert re.search("KeyboardInterrupt|CancelledError", error)
    assert notebook.cell("os.path.exists('out')")["text/plain"] == "False"
    assert psutil.Process(notebook.kernel.provisioner.pid).children() == []


def test_a_result_shows_its_first_pairs(notebook):
    shown = notebook.cell("pymr.run_sync(pymr.Job(), pymr.Items(f'<i{n}>' for n in range(30)))")
    assert "30 pairs (the first 20)" in shown["text/html"]
    assert "&lt;i19&gt;" in shown["text/html"] and "i20" not in shown["text/html"]
