"""python -m benchmarks: pymr against its peers."""

import sys
from pathlib import Path

import click

from benchmarks import data, report
from benchmarks.engines import ENGINES
from benchmarks.harness import compare
from benchmarks.measure import pin
from benchmarks.workloads import WORKLOADS


@click.command(context_settings={"show_default": True})
@click.option("-w", "--workload", "workloads", type=click.Choice(list(WORKLOADS)), multiple=True)
@click.option("-e", "--engine", "engines", type=click.Choice(list(ENGINES)), multiple=True)
@click.option("--scale", default=1.0, help="The size of the inputs.")
@click.option("--repeats", default=5, help="Runs of each engine. 0 only renders earlier results.")
@click.option("--budget", default=8.0, help="Seconds after which an engine is not run again.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of results. Those already in it are kept, unless measured again.",
)
def main(
    workloads: tuple[str, ...],
    engines: tuple[str, ...],
    scale: float,
    repeats: int,
    budget: float,
    output: Path | None,
) -> None:
    """Times the chosen engines on the chosen workloads; by default, all of them."""
    pin()
    output = output or data.CACHE / f"results-{scale:g}"
    failed = False
    for workload in (workloads or WORKLOADS) if repeats else ():
        results = compare(workload, engines or ENGINES, scale, repeats, budget)
        failed |= any(result.failed for result in results)
        report.save(results, output)
    print(report.render(output))
    print(f"The results are in {output}", file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
