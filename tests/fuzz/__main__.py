"""python -m tests.fuzz: coverage-guided fuzzing of the native decoders.

Run it as `tests/fuzz/sanitized.sh fuzz`, whose build reports coverage and memory errors.
"""

import subprocess
import sys
from pathlib import Path

import atheris
import click

from tests.fuzz.targets import TARGETS


def fuzz(name, seconds, corpus):
    """Never returns. The exit status is 0 unless an input failed, which is then kept."""
    target, make_seeds = TARGETS[name]
    (folder := corpus / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    flags = {
        "max_total_time": seconds,
        "max_len": 4096,
        "timeout": 60,
        "malloc_limit_mb": 256,
        "print_final_stats": 1,
        "artifact_prefix": f"{corpus}/{name}-",
    }
    arguments = [f"-{flag}={setting}" for flag, setting in flags.items()]
    atheris.Setup([name, *arguments, str(folder)], atheris.instrument_func(target))
    atheris.Fuzz()


@click.command()
@click.argument("decoders", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=600, help="For each decoder.")
@click.option("--corpus", default="corpus", type=Path, help="Keeps inputs from run to run.")
def main(decoders, seconds, corpus):
    """Fuzz the DECODERS, by default all of them, one after another."""
    if len(decoders) == 1:
        fuzz(decoders[0], seconds, corpus)
    options = [f"--seconds={seconds}", f"--corpus={corpus}"]
    for name in decoders or TARGETS:
        if subprocess.call([sys.executable, "-m", "tests.fuzz", name, *options]):
            sys.exit(f"the {name} decoder failed")


if __name__ == "__main__":
    main()
