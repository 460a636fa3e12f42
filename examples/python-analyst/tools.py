"""The sales report's figures. Money is summed as decimals, and rounded last."""

import os
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from pathlib import Path

import pandas as pd
from tables import days, ids, numbers, read_table, refuse

from longrein import tool

DATA = Path(os.environ.get("SALES_DATA") or "../sales-report/data")
WEEK = timedelta(days=7)


def read(name: str, *columns: str) -> pd.DataFrame:
    table = read_table(DATA, name, *columns)
    return table.assign(**{column: ids(table[column]) for column in columns if column.endswith("ID")})


@cache
def all_lines() -> pd.DataFrame:
    lines = read("order_details.csv", "orderID", "productID", "unitPrice", "quantity", "discount")
    discount = numbers(lines["discount"].replace(["", "NULL", "null"], "0"))
    refuse(lines["discount"], ~discount.between(0, 1), "is not a share from 0 to 1. Write 15% as 0.15.")
    quantity = numbers(lines["quantity"])
    lines = lines.assign(quantity=quantity, revenue=numbers(lines["unitPrice"]) * quantity * (1 - discount))
    orders = read("orders.csv", "orderID", "orderDate")
    categories = read("categories.csv", "categoryID", "categoryName")
    refuse(categories["categoryName"], categories["categoryName"] == "", "is empty.")
    for other in (
        orders.assign(day=days(orders["orderDate"])),
        read("products.csv", "productID", "productName", "categoryID"),
        categories,
    ):
        key = other.columns[0]
        refuse(other[key], other[key].duplicated(), "is there twice. Remove one of the rows.")
        refuse(lines[key], ~lines[key].isin(other[key]), "is not known, so the totals would be wrong.")
        lines = lines.join(other.set_index(key), on=key)
    return lines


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
    columns = ["day", "orderID", "productName", "categoryName", "quantity", "revenue"]
    return lines_between(first, last)[columns].reset_index(drop=True)
