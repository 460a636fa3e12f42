import json
from collections import deque
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pandas as pd
import pytest
from pydantic import BaseModel, Field

from longrein import Artifact, Call, Reconciliation, ToolError, User, tool
from longrein.results import encode


class Account(Enum):
    MAIN = 2**60


class Files:
    data: str | bytes = ""

    def put(self, name: str, data: str | bytes, media_type: str | None = None) -> Artifact:
        self.data = data
        return Artifact(id="a", name=name, media_type=media_type or "", bytes=len(data))

    def get(self, id: str) -> bytes:
        raise KeyError(id)


class Line(BaseModel, strict=True):
    day: date


@tool(effect="read")
def book(line: Line, call: Call, schema: Annotated[int, Field(gt=0, description="How many.")] = 1) -> object:
    """Books a line."""
    return line.day, schema, call.user.id


CALL = Call(User(id="ann"), "r", "s", "k", 0, Files())


def test_hints_become_a_schema_and_json_becomes_arguments() -> None:
    schema = book.describe()["inputSchema"]
    assert (list(schema["properties"]), schema["required"]) == (["line", "schema"], ["line"])
    assert schema["properties"]["schema"]["description"] == "How many."
    assert book.start({"line": {"day": "2026-03-02"}}, CALL) == (date(2026, 3, 2), 1, "ann")
    assert book(Line(day=date.min), CALL, 2) == (date.min, 2, "ann")
    with pytest.raises(ToolError, match="line.day"):
        book.start({"line": {"day": "2026-02-30"}}, CALL)


def test_a_check_that_takes_an_unknown_argument_is_refused() -> None:
    @tool(reconcile=lambda ordr: Reconciliation(False))
    def pay(order: int) -> None:
        """Pays."""

    with pytest.raises(TypeError, match="ordr"):
        pay.describe()


@dataclass
class Total:
    amount: Decimal
    id: int


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        (Total(Decimal("0.10"), 2**60), {"amount": "0.10", "id": "1152921504606846976"}),
        ({date(2026, 3, 2): float("nan")}, {"2026-03-02": None}),
        (pd.Series([1, 2]).sum(), 3),
        (pd.DataFrame({"k": ["a", "a"], "n": [1, 2]}).groupby("k").sum(), [{"k": "a", "n": 3}]),
        (pd.DataFrame({"k": ["a", "a"]}).groupby("k")["k"].count(), [{"k_index": "a", "k": 2}]),
        (pd.DataFrame({"k": ["a"]}).set_index("k", drop=False), [{"k": "a"}]),
        (pd.DataFrame({"k": ["a"], "n": [1]}).groupby(["k", "n"]).size(), [{"k": "a", "n": 1, "value": 1}]),
        (pd.DataFrame({"k": ["a"], "n": [1]}).groupby("k").agg({"n": ["sum"]}), [{"k": "a", "n sum": 1}]),
        (pd.DataFrame({"n": [7]}, index=[2025]), [{"index": 2025, "n": 7}]),
        (pd.Series({2025: 7}), [{"index": 2025, "value": 7}]),
        (pd.Series(["a", "a"], dtype="string").unique(), ["a"]),
        (pd.DataFrame({"k": [1]}).columns, ["k"]),
        (pd.to_datetime([""]).to_numpy(), [None]),
        ({"a": 1}.values(), [1]),
        ({("a", 1): 2}, [{"key": ["a", 1], "value": 2}]),
        (pd.DataFrame({"k": ["a"], "n": [1]}).groupby(["k", "n"]).size().to_dict(), [{"key": ["a", 1], "value": 1}]),
        ({1: "a", "1": "b"}, [{"key": 1, "value": "a"}, {"key": "1", "value": "b"}]),
        ({None: "a", float("nan"): "b"}, [{"key": None, "value": "a"}, {"key": None, "value": "b"}]),
        ({b"\xff": "é".encode()}, [{"key": {"base64": "/w=="}, "value": "é"}]),
        (bytearray(b"\xff\x00"), {"base64": "/wA="}),
        ("\ufeff中\udcff😀", "\ufeff中\ufffd😀"),
        (iter([2**60]), ["1152921504606846976"]),
        (deque([2**60, Account.MAIN]), ["1152921504606846976"] * 2),
        (pd.Series({"a": 1}), [{"index": "a", "value": 1}]),
        (pd.DataFrame({"t": pd.to_datetime(["2026-03-02", ""])}), [{"t": "2026-03-02T00:00:00"}, {"t": None}]),
    ],
)
def test_results_become_json(value: object, wanted: object) -> None:
    assert json.loads(encode(value)) == wanted


def test_a_long_table_becomes_a_file_in_which_text_stays_text() -> None:
    files = Files()
    result = json.loads(encode(pd.DataFrame({"note": ["=1+1"] * 300, "n": -1}), files))
    assert (result["rows"], len(result["preview"]), result["file"]["mediaType"]) == (300, 10, "text/csv")
    assert files.data == "note,n\n" + "=1+1,-1\n" * 300


def test_options_are_described_in_the_words_of_the_config() -> None:
    @tool(cache=90, retry={"attempts": 1, "delay": 0.5}, field_permissions={"home_city": "hr"}, output_schema=list[int])
    def look() -> list[int]:
        """Looks."""
        return []

    wanted = {
        "cache": 90_000,
        "retry": {"attempts": 1, "delay": 500},
        "fieldPermissions": {"home_city": "hr"},
        "outputSchema": {"type": "array", "items": {"type": "integer"}},
    }
    assert {key: look.describe()[key] for key in wanted} == wanted
    with pytest.raises(TypeError, match="no option `cach`"):
        tool(cach=1)  # type: ignore[call-overload]


def test_long_bytes_that_are_no_text_become_a_file() -> None:
    files = Files()
    assert json.loads(encode(b"\xff" * 2000, files))["file"]["name"] == "result.bin"
    assert files.data == b"\xff" * 2000
