"""The sales report's figures. Money is summed as decimals, and rounded last."""

import os
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from pathlib import Path

import pandas as pd

from longrein import ToolError, tool

DATA = Path(os.environ.get("SALES_DATA") or "../sales-report/data")
WEEK = timedelta(days=7)
NUMBER = (r"-?[0-9]*\.?[0-9]+", "a number such as 12.5")
FORMS = {
    "unitPrice": NUMBER,
    "quantity": NUMBER,
    "discount": (r"0?\.[0-9]+|[01](?:\.0+)?", "a share from 0 to 1"),
    "orderDate": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*", "a date such as 2026-03-02"),
}


def read(name: str, *columns: str) -> pd.DataFrame:
    path = DATA / f"{name}.csv"
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, usecols=lambda it: it.strip() in columns)
    except ValueError as error:
        raise ToolError(f"{name}.csv is no UTF-8 table with commas: {error}") from error
    table = table.rename(columns=str.strip).fillna("").map(str.strip)
    table = table[(table != "").any(axis="columns")]
    for column in columns:
        if column not in table or table.empty:
            raise ToolError(f"{name}.csv needs a first line with {','.join(columns)}, and rows below it.")
        form, meaning = FORMS.get(column, (r"(?s).+", "a value"))
        if not (wrong := table[column][~table[column].str.fullmatch(form)]).empty:
            raise ToolError(f'{name}.csv has "{wrong.iloc[0]}" as {column}, where {meaning} belongs.')
    return table[list(columns)]


@cache
def all_lines() -> pd.DataFrame:
    lines = read("order_details", "orderID", "productID", "unitPrice", "quantity", "discount")
    for other in (
        read("orders", "orderID", "orderDate"),
        read("products", "productID", "productName", "categoryID"),
        read("categories", "categoryID", "categoryName"),
    ):
        key = other.columns.intersection(lines.columns)[0]
        if not lines[key].isin(other[key]).all():
            raise ToolError(f"Some order lines have an unknown {key}, so the totals would be wrong.")
        lines = lines.merge(other, on=key, validate="many_to_one")
    terms = zip(lines["unitPrice"], lines["quantity"], lines["discount"], strict=True)
    revenue = pd.Series([Decimal(price) * Decimal(count) * (1 - Decimal(off)) for price, count, off in terms])
    return lines.assign(day=pd.to_datetime(lines["orderDate"], format="ISO8601").dt.date, revenue=revenue)


def lines_between(first: date, last: date) -> pd.DataFrame:
    lines = all_lines()
    return lines[(lines["day"] >= first) & (lines["day"] <= last)]


def revenue_of(lines: pd.DataFrame) -> Decimal:
    return sum(lines["revenue"], Decimal()).quantize(Decimal("0.01"), ROUND_HALF_UP)


@tool(effect="read")
def weekly_sales(day: date | None = None) -> dict[str, object]:
    """Compares the week (Monday to Sunday) of `day` with the one before. By default, the data's last whole week."""
    day = day or all_lines()["day"].max() - timedelta(days=6)
    monday = day - timedelta(days=day.weekday())
    report: dict[str, object] = {}
    by_category: dict[str, dict[object, Decimal]] = {}
    for name, first in {"week": monday, "previousWeek": monday - WEEK}.items():
        last = first + timedelta(days=6)
        lines = lines_between(first, last)
        report[name] = {"from": first, "to": last, "orders": lines["orderID"].nunique(), "revenue": revenue_of(lines)}
        by_category[name] = {category: revenue_of(part) for category, part in lines.groupby("categoryName")}
    table = pd.DataFrame(by_category, dtype=object).rename_axis("category")
    table = table.map(lambda amount: amount if isinstance(amount, Decimal) else Decimal("0.00"))
    table = table.assign(change=table["week"] - table["previousWeek"]).sort_values("change")
    return report | {"categories": table, "fell": list(table.index[table["change"] < 0])}


@tool(effect="read")
def order_lines(first: date, last: date) -> pd.DataFrame:
    """Lists the order lines from one day to another, both included. A long list comes as a CSV file."""
    return lines_between(first, last)[["day", "orderID", "productName", "categoryName", "quantity", "revenue"]]
