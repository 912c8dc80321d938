"""How files become pairs, and pairs become files."""

from pymr.formats.base import InputFormat, OutputFormat, StreamFormat
from pymr.formats.csv import Csv
from pymr.formats.json_lines import JsonLines
from pymr.formats.parquet import Parquet
from pymr.formats.records import Records
from pymr.formats.source import Source
from pymr.formats.text import Bytes, KeyValueText, Text, WholeFiles

__all__ = [
    "Bytes",
    "Csv",
    "InputFormat",
    "JsonLines",
    "KeyValueText",
    "OutputFormat",
    "Parquet",
    "Records",
    "Source",
    "StreamFormat",
    "Text",
    "WholeFiles",
]
