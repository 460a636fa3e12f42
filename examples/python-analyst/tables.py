"""Reads CSV files as people save them. A column is read as a whole, since one value alone may be ambiguous."""

import csv
import re
import unicodedata
from decimal import Decimal
from pathlib import Path

import pandas as pd

from longrein import ToolError

TOTAL = re.compile(r"((grand |sub)?totals?|sum|合计|总计):?", re.IGNORECASE)
NUMERIC_DAYS = ("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
# By the decimal mark. The other one may group thousands.
NUMBERS = {
    ".": r"-?([1-9]\d{0,2}(,\d{3})+|\d+|(?=\.))(\.\d+)?|-?\d(\.\d+)?[eE][+-]?\d\d?",
    ",": r"-?([1-9]\d{0,2}(\.\d{3})+|\d+|(?=,))(,\d+)?|-?\d(,\d+)?[eE][+-]?\d\d?",
}


def plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def read_table(folder: Path, name: str, *columns: str) -> pd.DataFrame:
    """The columns as text, with each row's file and line as the index. The first column is an id."""
    path = next((each for each in folder.iterdir() if plain(each.name) == plain(name)), None)
    if path is None:
        raise ToolError(f"{folder} has no {name}.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeError as error:
        raise ToolError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.") from error
    for separator in ",;\t|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        header = next((row for row in reader if {*map(plain, columns)} <= {*map(plain, row)}), None)
        if header:
            break
    else:
        raise ToolError(f"{name} has no header row with {', '.join(columns)}.")

    places = [[*map(plain, header)].index(plain(column)) for column in columns]
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * len(header)
        first = cells[places[0]] or next(filter(None, cells), "")
        if not first or row == header or first.startswith("```") or TOTAL.fullmatch(first):
            continue
        if any(cells[len(header) :]):
            raise ToolError(f'{name}:{reader.line_num} has too many fields. Quote a value that holds "{separator}".')
        rows[f"{name}:{reader.line_num}"] = [cells[place] for place in places]
    if not rows:
        raise ToolError(f"{name} has no rows.")
    return pd.DataFrame([*rows.values()], index=[*rows], columns=list(columns))


def refuse(texts: pd.Series, is_wrong: pd.Series, problem: str) -> None:
    for place, text in texts[is_wrong].head(1).items():
        raise ToolError(f'{place}, {texts.name}: "{text}" {problem}')


def only_reading(texts: pd.Series, readings: list[pd.Series], what: str, example: str) -> pd.Series:
    """The one way to read every value."""
    best = max(readings, key=lambda reading: reading.count())
    refuse(texts, best.isna(), f"is not {what}, or is spelt unlike the others. Write it as {example}.")
    for other in readings:
        if other.notna().all():
            refuse(texts, other != best, f"can be read in two ways. Write it as {example}.")
    return best


def days(texts: pd.Series) -> pd.Series:
    bare = texts.str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True).str.replace(r"[-/.,\s年月日]+", " ", regex=True)
    readings = [pd.to_datetime(bare.str.strip(), format=each, errors="coerce") for each in NUMERIC_DAYS + NAMED_DAYS]
    serials = pd.to_numeric(texts.str.extract(r"^(\d{5})(?:[.,]\d+)?$")[0])
    if serials.notna().all():
        readings = [pd.to_datetime(serials, unit="D", origin="1899-12-30")]
    return only_reading(texts, readings, "a date", "2030-01-31").map(pd.Timestamp.date)


def number(text: str, mark: str) -> Decimal | None:
    signed = re.sub(r"^\((.*)\)$", r"-\1", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
    digits = re.sub(r"[\s'$€£¥%]", "", signed)
    if not re.fullmatch(NUMBERS[mark], digits):
        return None
    value = Decimal(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    return value / 100 if "%" in text else value


def numbers(texts: pd.Series) -> pd.Series:
    readings = [pd.Series([number(text, mark) for text in texts], texts.index, object) for mark in NUMBERS]
    return only_reading(texts, readings, "a number", "1234.50")


def ids(texts: pd.Series) -> pd.Series:
    """Spreadsheets turn the id 10248 into 10,248 or 10248.0."""
    refuse(texts, texts == "", "is empty.")
    return texts.str.replace(r"[.,]0{1,2}$", "", regex=True).str.replace(r"(?<=\d)[., ](?=\d{3})", "", regex=True)
