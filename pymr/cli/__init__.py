"""The command line: `pymr`, or `python -m pymr`."""

import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from pymr.errors import Error, UsageError

FAILED, WRONG_CALL, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class _Commands(click.Group):
    """Imports only the command that was called, which keeps every start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["run", "streaming", "pack", "fs"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"pymr.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pymr-engine", prog_name="pymr")
def commands() -> None:
    """Hadoop's MapReduce for plain Python functions."""


def _stop(message: object, status: int) -> NoReturn:
    click.echo(f"pymr: {message}", err=True)
    sys.exit(status)


def main(
    arguments: Sequence[str] | None = None, command: click.Command = commands, name: str = "pymr"
) -> NoReturn:
    atexit.register(gc.freeze)  # The last collection would take a tenth of a small job's time.
    try:
        sys.exit(command.main(arguments, name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(WRONG_CALL)
    except click.ClickException as error:
        _stop(error.format_message(), error.exit_code)
    except (KeyboardInterrupt, click.Abort):
        _stop("interrupted", INTERRUPTED)
    except Error as error:
        _stop(error, WRONG_CALL if isinstance(error, UsageError) else FAILED)
