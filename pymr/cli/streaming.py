"""`pymr streaming`."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import click

from pymr.cli.run import run_and_show
from pymr.engine.settings import EngineSettings
from pymr.engine.shutdown import cleaning_up_on_sigterm
from pymr.errors import UsageError
from pymr.storage.scratch import OwnedFolder
from pymr.streaming.flags import Flags
from pymr.streaming.translation import Translation


class _NotLaunched(click.ClickException):
    """The streaming jar exits with 5 for a bad input or output, and with 1 for anything else."""

    exit_code = 5


class _Verbatim(click.Command):
    """Leaves the arguments alone, since Hadoop's flags follow none of click's rules."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["arguments"] = args
        return []


@contextlib.contextmanager
def _refusing_as(refusal: type[click.ClickException]) -> Iterator[None]:
    try:
        yield
    except (UsageError, OSError) as error:
        # The engine's own advice names a setting that the streaming jar does not have.
        raise refusal(str(error).partition(", or replace it with overwrite")[0]) from None


@click.command(cls=_Verbatim, add_help_option=False, options_metavar="FLAG...")
def streaming(arguments: Sequence[str]) -> None:
    """Run a Hadoop Streaming job, with no Hadoop.

    It takes the arguments of `hadoop jar hadoop-streaming.jar`.

    \b
      -input PATH...        Files, folders or globs. It can be repeated.
      -output FOLDER        Where the parts go. It must not exist.
      -mapper COMMAND
      -combiner COMMAND
      -reducer COMMAND      Or NONE for a map-only job, or aggregate.
      -numReduceTasks N     Parts to write. Default: 1.
      -partitioner CLASS    KeyFieldBasedPartitioner or HashPartitioner.
      -inputformat CLASS    TextInputFormat, KeyValueTextInputFormat or NLineInputFormat.
      -files A,B#NAME       Put files in the commands' working folder. Also -file.
      -archives A,B#NAME    Unpack archives there.
      -cmdenv NAME=VALUE    A variable for the commands.
      -D NAME=VALUE         A Hadoop property. Also -jobconf, and -conf FILE.

    \b
    As in pymr run: --workers N, --memory SIZE, --scratch FOLDER,
    --ui, --report FILE, --quiet.

    \b
      pymr streaming -input books -output counts -mapper mapper.py -reducer reducer.py
    """
    with contextlib.ExitStack() as cleanup:
        with _refusing_as(click.ClickException):
            flags = Flags(arguments)
            if flags.all("help", "h", "info"):
                click.echo(click.get_current_context().get_help())
                return
            translation = Translation(flags)
            options = translation.options()
            engine = EngineSettings.parse(options["workers"], options["memory"], options["scratch"])
            os.makedirs(engine.scratch, exist_ok=True)
            private = OwnedFolder(engine.scratch)
            cleanup.callback(private.remove)
            # Entered last: the handler would wait for ever on a removal that it interrupted.
            cleanup.enter_context(cleaning_up_on_sigterm())
            job = translation.job(private.path)
        with _refusing_as(_NotLaunched):
            quiet = bool(flags.all("quiet", "q"))
            run_and_show(job, translation.inputs(), translation.output, options, quiet)
