"""CSV as spreadsheets save it. What could be read in two ways is refused, never guessed."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from pymr.errors import DataError, UsageError
from pymr.formats._lines import BLANK, Lines, MisplacedQuote, RowParser
from pymr.formats.base import AnchoredFormat, Pair
from pymr.formats.encodings import canonical, cuts_as_ascii
from pymr.formats.lines import LineFormat
from pymr.formats.source import Source
from pymr.limits import MAX_RECORD

_DELIMITERS = ",;\t"
_SAMPLE_ROWS = 20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')
_TITLE = "If a title stands above the header, pass over its lines with Csv(skip=N)"


def _splitter(
    delimiter: str, spaced: bool = False, quoted: bool = True
) -> Callable[[str], list[str]]:
    csv.field_size_limit(MAX_RECORD)
    dialect = csv.reader(
        (),
        delimiter=delimiter,
        quotechar='"' if quoted else None,
        skipinitialspace=spaced,
        strict=True,
    ).dialect

    def split(row: str) -> list[str]:
        try:
            return next(csv.reader((row,), dialect))
        except csv.Error as error:
            raise MisplacedQuote(
                f"a quote is out of place or never closed in the row {row[:60]!r} ({error}): a "
                "quote inside a quoted cell must be doubled. If quotes mean nothing in this file, "
                "use Csv(quoted=False); max_bad_records= skips such a row, and counts all its lines"
            ) from None

    return split


def _width(row: str, delimiter: str, quoted: bool) -> int:
    try:
        return len(_splitter(delimiter, quoted=quoted)(row))
    except DataError:
        return 0


def _is_empty(row: str, delimiter: str | None = None) -> bool:
    return not row.translate(dict.fromkeys(map(ord, f'{delimiter or _DELIMITERS}"'))).strip()


def _is_spaced(header: str, delimiter: str) -> bool:
    """Whether the file is typed as `a, b, c`, where the spaces belong to no cell."""
    quoted_name = rf'((?:^|{re.escape(delimiter)}) *)"(?:[^"]|"")*+"'
    heading = re.sub(quoted_name, r"\1name", header).split(delimiter)
    return any(heading[1:]) and all(cell.startswith(" ") for cell in heading[1:] if cell)


def _find_delimiter(first: str, sample: Callable[[], list[str]], quoted: bool) -> str:
    width = partial(_width, quoted=quoted)
    shown = [delimiter for delimiter in _DELIMITERS if width(first, delimiter) > 1]
    if len(shown) == 1:
        return shown[0]
    rows = sample()

    def fits(delimiter: str) -> bool:
        return all(width(row, delimiter) == width(first, delimiter) for row in rows)

    if not shown:
        for delimiter in _DELIMITERS:
            if any(width(row, delimiter) > 1 for row in rows):
                raise DataError(
                    f"the header {first!r:.60} has one column, but rows below it hold "
                    f"{delimiter!r}. {_TITLE}; or name the delimiter with Csv(delimiter=)"
                )
        if width(first, "|") > 1 and fits("|"):
            raise DataError("the columns seem to be separated by '|': use Csv(delimiter='|')")
        return ","
    if len(fitting := list(filter(fits, shown))) != 1:
        raise DataError(
            f"the header holds {' and '.join(map(repr, shown))}: name the delimiter with "
            f"Csv(delimiter=). {_TITLE}"
        )
    return fitting[0]


def _check_names(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            what = f"names the column {name!r} twice" if name else "has columns with no name"
            raise DataError(
                f"the header {what}. Name the columns with Csv(header=[...], skip=1). {_TITLE}"
            )


def _mend(heading: list[str], columns: int, unnamed: int, cells: list[str]) -> list[str] | None:
    """Judge a row that is not plainly one cell for each named column."""
    if not any(map(str.strip, cells)):
        return None
    if len(heading) > 1 and cells[1:] == heading[1:] and cells[0].strip('\ufeff"') == heading[0]:
        raise DataError(
            "the row repeats the header, as when files are joined with cat. Give the files one by "
            "one, or skip such rows with max_bad_records="
        )
    if not columns <= len(cells) <= columns + unnamed:
        raise DataError(
            f"the row has {len(cells)} cells, but the header has {columns + unnamed}. {_TITLE}; "
            "check Csv(delimiter=); or skip ragged rows with max_bad_records="
        )
    if any(map(str.strip, cells[columns:])):
        raise DataError(
            f"the row has a cell under a column with no name. {_TITLE}; "
            "or name the columns with Csv(header=[...], skip=1)"
        )
    return cells


def _as_list(parse: Callable[[str], Any], row: str) -> Any:
    record = parse(row)
    return record if record is BLANK else list(record.values())


@dataclass(frozen=True)
class Csv(LineFormat, AnchoredFormat):
    """Reads (byte offset, dict of strings by header).

    `skip` passes over lines above the header. For a file with no header, `header` is a list of
    names, or False to get each row as a list. Unless `quoted`, a quote is like any character.
    """

    delimiter: str | None = None
    _: KW_ONLY
    encoding: str = "utf-8"
    header: bool | Sequence[str] = True
    skip: int = 0
    quoted: bool = True

    def __post_init__(self) -> None:
        canonical(self.encoding)
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise UsageError(f"delimiter={mark!r} must be one character, such as ';'")
        if type(self.skip) is not int or self.skip < 0:
            raise UsageError(f"skip={self.skip!r} must be a number of lines")
        if not isinstance(self.header, bool):
            names = self.header
            if not isinstance(names, list | tuple) or not 0 < len(set(names)) == len(names):
                raise UsageError("header must be True, False or a list of distinct column names")
            object.__setattr__(self, "header", tuple(names))

    def _delimiter_bytes(self, delimiters: str) -> bytes | None:
        if not self.quoted:
            return None
        encoding = canonical(self.encoding) if cuts_as_ascii(self.encoding) else "utf-8"
        return bytes(delimiter.encode(encoding)[-1] for delimiter in delimiters)

    def _top(self, source: Source) -> tuple[Lines, str | None, str | None]:
        """The file's rows past its first, that first row, and the delimiter if it is stated."""
        lines, delimiter = self.open_lines(source), self.delimiter
        lines.skip(self.skip)  # As plain lines, so that a stray quote there swallows no rows.
        lines.delimiters = self._delimiter_bytes(delimiter or _DELIMITERS)
        while (first := lines.take()) is not None:
            if hint := _EXCEL_HINT.fullmatch(first):
                delimiter = delimiter or hint[1]
            elif not _is_empty(first, delimiter):
                break
        return lines, first, delimiter

    def _sample(self, source: Source) -> list[str]:
        lines, rows = self._top(source)[0], []
        header_position = source.position
        for _ in range(_SAMPLE_ROWS):
            try:
                rows.append(lines.take())
            except UnicodeError:  # The split that owns the row will report it.
                continue
        source.point_at(header_position)
        return [row for row in rows if row and not _is_empty(row)]

    def _rows(self, source: Source) -> Lines:
        """The rows below the header, ready to parse."""
        lines, first, delimiter = self._top(source)
        if first is None:
            return lines
        delimiter = delimiter or _find_delimiter(first, partial(self._sample, source), self.quoted)
        lines.spaced = spaced = self.header is True and _is_spaced(first, delimiter)
        split = _splitter(delimiter, spaced, self.quoted)
        heading = split(first)
        names: list[Any]
        if self.header is True:
            names = [cell.strip() for cell in heading]
            while not names[-1]:  # Spreadsheets save columns that were once used.
                names.pop()
            _check_names(names)
            unnamed = len(heading) - len(names)
        else:
            lines.put_back()
            names, heading, unnamed = list(self.header or range(len(heading))), [], 0
        mend = partial(_mend, heading, len(names), unnamed)
        last_heading = heading[-1] if heading else None
        parse = RowParser(names, None if spaced else delimiter, split, mend, last_heading)
        lines.parse = parse if self.header else partial(_as_list, parse)
        lines.delimiters = self._delimiter_bytes(delimiter)
        return lines

    def read(self, source: Source) -> Iterable[Pair]:
        lines = self._rows(source)
        if source.split.anchor > lines.position:
            lines.jump(source.split.anchor)
        return lines

    def anchors(self, source: Source, step: int) -> list[int]:
        lines, found = self._rows(source), []
        while lines.skip_to(lines.position + step):
            found.append(lines.position)
        return found
