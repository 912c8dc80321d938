import pytest

from tests.faults.support import Place


@pytest.fixture
def place(tmp_path):
    place = Place(tmp_path)
    yield place
    place.close()


@pytest.fixture
def lines(tmp_path):
    """A file of the numbers from 0 to 999."""
    path = tmp_path / "lines.txt"
    path.write_text("".join(f"{number}\n" for number in range(1000)))
    return path
