import os
import shlex

import pytest

from tests.streaming.material import write_material


@pytest.fixture
def streaming(cli, tmp_path):
    """Runs a command line, with `-output out`, in a folder that holds the material."""
    write_material(tmp_path)

    def run(line, **options):
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}
        return cli("streaming", *shlex.split(line), "-output", "out", env=environment, **options)

    return run
