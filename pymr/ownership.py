"""Never loading a pickle that another user could have written."""

import os

from pymr.errors import StorageError


def check_own(descriptor: int, path: str) -> None:
    """For a file that may hold pickles. Whoever can write above a folder can swap it."""
    if os.fstat(descriptor).st_uid not in (os.geteuid(), 0):
        raise StorageError(
            f"{path} belongs to another user, so it is not safe to load: "
            "choose another folder with scratch= (--scratch)"
        )
