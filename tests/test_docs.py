"""Runs the manual. A page's blocks run in order, in one folder that holds a copy of examples/.

- Python blocks share their names, as a notebook's cells do. One whose first line is `# name.py`
  is saved under that name instead.
- A `text` block straight after a code block is its output, and so are the lines of a `console`
  block that are not commands. `...` stands for any text.
- On the line above a block, `<!-- fails -->` says that it must fail, with its error as its output.
  `<!-- needs: cluster -->` and `<!-- needs: setup -->` exempt it.
- `<!-- page needs: cluster -->` exempts a page.
"""

import ast
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import pytest

import pymr
from pymr.cli.run import run as run_command
from pymr.engine.settings import Options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELLS = ("sh", "bash", "shell", "console")
EXEMPTIONS = ("needs: cluster", "needs: setup")
BLOCK = re.compile(
    r"^(?: *<!-- (?P<marker>[^\n]*?) -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<code>.*?)^(?P=indent)```$(?:\s*^ *```text\n(?P<shown>.*?)^ *```$)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
NOTEBOOK = """
import ast, asyncio, contextlib, io, sys
from multiprocessing.connection import Connection

def serve(channel, runner):
    while source := channel.recv():
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                code = compile(source, "<block>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                if (coroutine := eval(code, vars(sys.modules["__main__"]))) is not None:
                    runner.run(coroutine)
            channel.send((False, printed.getvalue()))
        except Exception as error:
            channel.send((True, f"{type(error).__name__}: {error}"))
"""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Block(NamedTuple):
    line: int
    marker: str | None
    language: str
    code: str
    shown: str


def blocks_of(text):
    for match in BLOCK.finditer(text):
        code, shown = textwrap.dedent(match["code"]), textwrap.dedent(match["shown"] or "")
        if match["language"] == "console":
            code, shown = "".join(COMMAND.findall(code)), COMMAND.sub("", code)
        if match["language"] in ("python", *SHELLS):
            line = 1 + text.count("\n", 0, match.start())
            yield Block(line, match["marker"], match["language"], code, shown)


class Reader:
    """Types a page's blocks into a shell and a notebook."""

    def __init__(self, folder):
        shutil.copytree(ROOT / "examples", folder / "examples")
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self._folder = folder
        self._place = {"cwd": folder, "env": {**os.environ, "PATH": path}}
        self._channel, theirs = multiprocessing.Pipe()
        # The notebook's own names stay out of the blocks' way.
        start = f"{NOTEBOOK}\nserve(Connection({theirs.fileno()}), asyncio.Runner())"
        command = [sys.executable, "-c", f"exec({start!r}, {{}})"]
        with theirs:
            self._notebook = subprocess.Popen(command, pass_fds=[theirs.fileno()], **self._place)

    def run(self, block):
        """Whether the block failed, and its error or else its output."""
        if block.language in SHELLS:
            command = ["bash", "-e", "-o", "pipefail", "-c", block.code]
            done = subprocess.run(command, input="", capture_output=True, text=True, **self._place)
            return bool(done.returncode), done.stderr if done.returncode else done.stdout
        if name := re.match(r"# (\w+\.py)\n", block.code):
            (self._folder / name[1]).write_text(block.code, "utf-8")
            return False, ""
        self._channel.send(block.code)
        return self._channel.recv()

    def close(self):
        self._notebook.kill()
        self._notebook.wait()


def check(text, folder):
    reader = Reader(folder)
    try:
        for block in blocks_of(text):
            if block.language == "python":
                compile(block.code, f"line {block.line}", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if block.marker in EXEMPTIONS or "<!-- page needs: cluster -->" in text:
                continue
            failed, output = reader.run(block)
            report = f"the block at line {block.line} gave:\n{output}"
            assert failed == (block.marker == "fails"), report
            pattern = ".*".join(map(re.escape, block.shown.strip().split("...")))
            assert not block.shown or re.fullmatch(pattern, output.strip(), re.DOTALL), report
    finally:
        reader.close()


@each_page
def test_every_block_does_what_the_page_says(page, tmp_path):
    check(page.read_text("utf-8"), tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```python\n1 / 0\n```",
        "```python\nprint(1)\n```\n\n```text\n2\n```",
        "1. ```\n\n   ```sh\n   false | true\n   ```",
        "```console\n$ echo 1\n2\n```",
        "<!-- fails -->\n```sh\ntrue\n```",
        "<!-- needs: nothing -->\n```sh\nfalse\n```",
    ],
)
def test_a_wrong_page_is_caught(text, tmp_path):
    with pytest.raises(AssertionError, match="the block at line"):
        check(text, tmp_path)


@each_page
def test_every_link_leads_to_a_file(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    links = re.findall(r"\]\(([^):#]+)[)#]", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("writing-jobs", [field.name for field in fields(pymr.Job)]),
        ("writing-jobs", [name for name in vars(pymr.Context) if not name.startswith("_")]),
        ("running-jobs", list(Options.__annotations__)),
        ("running-jobs", [flag for each in run_command.params[2:] for flag in each.opts]),
        ("formats", pymr.formats.__all__),
    ],
)
def test_the_reference_leaves_nothing_out(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
