"""Hadoop's configuration: its site files, the properties that override them, and `${name}`."""

import getpass
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementInclude, ElementTree

from pymr.errors import UsageError

SITE_FILES = ("core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml")
#: Names the folder of site files in place of $HADOOP_CONF_DIR. When empty, no file is read.
CONF_DIR = "pymr.conf.dir"

_Number = TypeVar("_Number", int, float)
_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_ENVIRONMENT = re.compile(r"env\.(\w+)(?:(:?-)(.*))?")


def user_name() -> str:
    """Who a cluster without Kerberos takes the caller to be."""
    return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()


def load(overrides: Mapping[str, str]) -> dict[str, str]:
    """The site files' properties with `overrides` on top, and variables expanded."""
    folder = overrides.get(CONF_DIR, os.environ.get("HADOOP_CONF_DIR"))
    if folder and not os.path.isdir(folder):
        raise UsageError(f"Hadoop's configuration folder {folder} does not exist")
    properties: dict[str, str] = {}
    final: set[str] = set()
    for path in [Path(folder, name) for name in SITE_FILES] if folder else []:
        for name, value, is_final in read_file(path):
            if name not in final:
                properties[name] = value.strip()
            if is_final:
                final.add(name)
    return expanded({**properties, **overrides})


def expanded(properties: Mapping[str, str]) -> dict[str, str]:
    return {name: _expand(value, properties, (name,)) for name, value in properties.items()}


def names(properties: Mapping[str, str], key: str) -> list[str]:
    """A property that holds a comma-separated list."""
    return [name.strip() for name in properties.get(key, "").split(",") if name.strip()]


def number(properties: Mapping[str, str], key: str, default: _Number) -> _Number:
    """A property that holds a number of the default's type."""
    try:
        return type(default)(properties.get(key) or default)
    except ValueError:
        kind = "whole number" if isinstance(default, int) else "number"
        raise UsageError(f"{key} must be a {kind}, not {properties[key]!r}") from None


def read_file(path: Path) -> Iterator[tuple[str, str, bool]]:
    """Each property's name and value, and whether it is final."""
    if not path.exists():
        return
    try:
        root = ElementTree.parse(path).getroot()
        ElementInclude.include(root, base_url=str(path.absolute()))
    except (OSError, SyntaxError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    for element in root.iter("property"):
        name, value, final = (
            element.findtext(field, element.get(field)) for field in ("name", "value", "final")
        )
        if name and value is not None:
            yield name.strip(), value, (final or "").strip() == "true"


def _expand(value: str, properties: Mapping[str, str], within: tuple[str, ...]) -> str:
    """As in Hadoop, a variable that is unknown, or that leads back to itself, stays as written."""

    def substitute(match: re.Match[str]) -> str:
        name = match[1]
        if variable := _ENVIRONMENT.fullmatch(name):
            found = os.environ.get(variable[1])
            if variable[2] and (found is None or (not found and variable[2] == ":-")):
                return variable[3]
            return match[0] if found is None else found
        if name in properties and name not in within:
            return _expand(properties[name], properties, (*within, name))
        return user_name() if name == "user.name" else match[0]

    # A further round resolves a variable whose name held one, as in ${address.${site}}.
    for _ in range(1 + value.count("${") - len(_VARIABLE.findall(value))):
        value = _VARIABLE.sub(substitute, value)
    return value
