"""Finds a table of numbers in a CSV file or a workbook, as people really save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.files import read_text

MAX_TABLE_BYTES = 200_000_000
MAX_WORKBOOK_BYTES = 20_000_000
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_HEADER_WITHIN_ROWS = 50
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")

IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Sheet:
    """A header and the rows under it. Errors name the line; callers add the file."""

    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    title: str = ""

    def is_blank(self, column: int) -> bool:
        return not any(row[column].strip() for row in self.rows if column < len(row))

    def numbers(self, column: int) -> Array:
        cells = [row[column] if column < len(row) else "" for row in self.rows]
        try:
            values = np.array(cells, dtype=np.float64)
        except ValueError:
            values = np.array([self._number(cell) for cell in cells])
        for at in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"line {self.line_numbers[at]}, column {self.header[column]!r}: "
                f"{cells[at][:40]!r} is not a finite number. Write one, such as 0 or 12.5."
            )
        return values

    def _number(self, cell: str) -> float:
        text = cell.strip().replace("−", "-")
        if "," in text:
            if not self._comma_is_decimal:
                raise InputError(
                    f"in {cell!r} the comma may mark decimals or thousands. "
                    "Save the numbers with decimal points and no thousands separators."
                )
            text = text.replace(",", ".")
        try:
            return float(text)
        except ValueError:
            return np.nan

    @cached_property
    def _comma_is_decimal(self) -> bool:
        cells = {cell.strip() for row in self.rows for cell in row}
        if any(re.fullmatch(r"[-+]?[\d,]*\.[\d,]+", cell) for cell in cells):
            return False
        return any("," in cell and not _COULD_BE_THOUSANDS.fullmatch(cell) for cell in cells)


def read_sheets(path: Path, is_header: IsHeader, wanted: str) -> list[Sheet]:
    """Each table in the file whose header row passes `is_header`, which `wanted` describes."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        found = [_find_sheet(rows, is_header, name) for name, rows in _workbook_rows(path)]
    else:
        found = [_csv_sheet(path, is_header)]
    sheets = [sheet for sheet in found if sheet]
    if not sheets:
        raise InputError(f"{path}: found no header row. Give the table one, with {wanted}.")
    for sheet in sheets:
        _check_rows(path, sheet)
    return sheets


def _check_rows(path: Path, sheet: Sheet) -> None:
    if not sheet.rows:
        raise InputError(f"{path}: there are no rows under the header. Add the numbers.")
    for line, row in zip(sheet.line_numbers, sheet.rows, strict=True):
        if len(row) > len(sheet.header) and "".join(row[len(sheet.header) :]).strip():
            raise InputError(
                f"{path}: line {line} has more cells than the header. "
                "Name every column, and write decimals with a point."
            )


def _csv_sheet(path: Path, is_header: IsHeader) -> Sheet | None:
    text = io.StringIO(read_text(path, MAX_TABLE_BYTES))
    for separator in ",;\t|":
        text.seek(0)
        try:
            rows = csv.reader(text, delimiter=separator, skipinitialspace=separator != "\t")
            if sheet := _find_sheet(rows, is_header):
                return sheet
        except csv.Error as error:
            raise InputError(f"{path}: not a CSV table ({error}). Save it as one.") from None
    return None


def _workbook_rows(path: Path) -> list[tuple[str, list[list[str]]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if path.stat().st_size > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path}: over {MAX_WORKBOOK_BYTES / 1e6:g} MB. Save it as CSV.")
        book = CalamineWorkbook.from_path(path)
        tables = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Check the path and format.") from None
    return [(name, [list(map(str, row)) for row in rows]) for name, rows in tables.items()]


def _find_sheet(rows: Iterable[list[str]], is_header: IsHeader, title: str = "") -> Sheet | None:
    numbered = enumerate(rows, start=1)
    for _, row in islice(numbered, _HEADER_WITHIN_ROWS):
        header = [cell.strip() for cell in row]
        while header and not header[-1]:
            header.pop()
        if is_header(header):
            filled = [(line, row) for line, row in numbered if "".join(row).strip()]
            return Sheet(header, [row for _, row in filled], [line for line, _ in filled], title)
    return None
