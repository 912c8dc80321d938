"""python -m tests.cluster start | stop | run COMMAND..."""

import os

import click

from tests.cluster.cluster import Cluster


@click.group()
def main():
    """A Hadoop cluster on a network of its own. $PYMR_TEST_CLUSTER names its folder."""


@main.command()
def start():
    """Start the cluster, with an empty HDFS."""
    cluster = Cluster()
    cluster.start()
    click.echo(f"The cluster is up in {cluster.home}. Enter it: python -m tests.cluster run bash")


@main.command()
def stop():
    """Stop the cluster."""
    Cluster().stop()


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command):
    """Run a command on the cluster's network, with hadoop, hdfs and mapred on its PATH."""
    with Cluster().entered():
        os.execvp(command[0], command)


main()
