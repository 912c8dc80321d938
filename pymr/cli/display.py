"""Progress and counters, on stderr."""

import sys

from pymr.engine.result import Progress, Result
from pymr.engine.running import Running

_SKIPS_SHOWN = 20
# A job that is done sooner is not kept waiting for rich to load.
_BARS_AFTER = 0.25


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _stage_label(progress: Progress) -> str:
    return f"job {progress.stage + 1}/{progress.stages} " if progress.stages > 1 else ""


async def _show_lines(running: Running) -> None:
    shown = ""
    async for progress in running.progress(1.0):
        line = f"{_stage_label(progress)}map {int(100 * progress.map)}%"
        line += f" reduce {int(100 * progress.reduce)}%"
        if line != shown and progress.phase not in ("plan", "failed", "cancelled"):
            say(shown := line)


async def _show_bars(running: Running) -> None:
    async for progress in running.progress():
        if progress.elapsed > _BARS_AFTER:
            break
    else:
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[note]}", style="dim", markup=False),
    )
    console = Console(stderr=True)
    with rich.Progress(
        *columns, console=console, auto_refresh=False, redirect_stdout=False
    ) as bars:
        rows = {phase: bars.add_task(phase, total=1, note="") for phase in ("map", "reduce")}
        async for progress in running.progress():
            for phase, row in rows.items():
                note = f"{progress.elapsed:.0f} s  {printable(progress.status)}"
                bars.update(
                    row,
                    description=_stage_label(progress) + phase,
                    completed=getattr(progress, phase),
                    note=note if phase == progress.phase else "",
                )
            bars.refresh()


async def show_progress(running: Running, may_draw: bool) -> None:
    await (_show_bars if may_draw and sys.stderr.isatty() else _show_lines)(running)


def show_result(result: Result) -> None:
    lines = [f"Counters: {sum(map(len, result.counters.values()))}"]
    for group, names in result.counters.items():
        lines.append(f"\t{printable(group)}")
        lines += [f"\t\t{printable(name)}={amount}" for name, amount in names.items()]
    for record in result.skipped[:_SKIPS_SHOWN]:
        lines.append(printable(f"Skipped {record.path}, {record.place}: {record.reason}"))
    if len(result.skipped) > _SKIPS_SHOWN:
        lines.append(f"Skipped {len(result.skipped) - _SKIPS_SHOWN} more records")
    lines.append(f"{printable(result.name)} finished in {result.timings['total']:.2f} s")
    say("\n".join(lines))
