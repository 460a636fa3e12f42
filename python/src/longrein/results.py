"""A tool's result as JSON."""

import dataclasses
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

from .call import Artifacts

MOST_ROWS = 200
PREVIEW_ROWS = 10
MOST_INLINE_BYTES = 1024
LARGEST_EXACT_INTEGER = 2**53 - 1


def _with_labels(frame: Any) -> Any:
    """The frame with its index as columns."""
    index = frame.index
    # Even unnamed whole numbers may be years or ids, unless they only count the rows.
    if index.names == [None] and index.dtype.kind in "iu" and list(index) == list(range(len(index))):
        return frame
    for level, name in reversed(list(enumerate(index.names))):
        labels = index.get_level_values(level)
        unnamed = "index" if index.nlevels == 1 else f"level_{level}"
        name = unnamed if name is None else str(name)
        if name in frame.columns:
            if _plain(frame[name].to_numpy(), None) == _plain(labels.to_numpy(), None):
                continue
            name = f"{name}_index"
        frame = frame.copy(deep=False)
        frame.insert(0, name, labels)
    return frame


def _table(frame: Any, artifacts: Artifacts | None) -> object:
    columns = [" ".join(map(str, each)).strip() if isinstance(each, tuple) else str(each) for each in frame.columns]
    if len(set(columns)) < len(columns):
        raise ValueError(f"The frame has two columns of one name: {columns}. Rename one.")
    frame = _with_labels(frame.set_axis(columns, axis="columns"))
    if artifacts is None or len(frame) <= MOST_ROWS:
        return _plain(frame.to_dict("records"), artifacts)
    text = frame.to_csv(index=False)
    preview = _plain(frame.head(PREVIEW_ROWS).to_dict("records"), artifacts)
    return {"rows": len(frame), "preview": preview, "file": artifacts.put("table.csv", text, "text/csv")}


def _mapping(mapping: Mapping[Any, Any], artifacts: Artifacts | None) -> object:
    pairs = [(_plain(key, artifacts), _plain(each, artifacts)) for key, each in mapping.items()]
    # JSON's keys are text: a tuple has no such form, and 1 would overwrite "1".
    if not any(isinstance(key, list | dict) for key, _ in pairs):
        names = from_json(to_json(dict.fromkeys(key for key, _ in pairs), inf_nan_mode="null"))
        if len(names) == len(pairs):
            return dict(pairs)
    return [{"key": key, "value": each} for key, each in pairs]


def _bytes(data: bytes, artifacts: Artifacts | None) -> object:
    try:
        return data.decode()
    except UnicodeDecodeError:
        if artifacts is None or len(data) <= MOST_INLINE_BYTES:
            return {"base64": b64encode(data).decode()}
        return {"file": artifacts.put("result.bin", data, "application/octet-stream")}


def _plain(value: Any, artifacts: Artifacts | None) -> object:
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, str):
        # The name of a file, for one, may hold half a surrogate pair.
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, int):
        # JavaScript would round it.
        return value if abs(value) <= LARGEST_EXACT_INTEGER else str(int(value))
    if isinstance(value, Mapping):
        return _mapping(value, artifacts)
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes(bytes(value), artifacts)
    if isinstance(value, list | tuple | AbstractSet | ValuesView | Iterator):
        return [_plain(each, artifacts) for each in value]
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name), artifacts) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump(), artifacts)
    # Neither is imported here: a value can be theirs only if the tool has loaded them.
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NaT or value is pandas.NA:
            return None
        if isinstance(value, pandas.Series):
            return _table(value.to_frame("value" if value.name is None else value.name), artifacts)
        if isinstance(value, pandas.DataFrame):
            return _table(value, artifacts)
        if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
            return _plain(list(value), artifacts)
        if isinstance(value, pandas.Period | pandas.Interval):
            return str(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind in "mM":
            value = numpy.where(numpy.isnat(value), None, value.astype(str))
        return _plain(value.tolist(), artifacts)
    # What pydantic makes of the rest, such as a deque or an enum, may hold long integers too.
    return _plain(to_jsonable_python(value), artifacts)


def encode(value: object, artifacts: Artifacts | None = None) -> bytes:
    """With `artifacts`, a long table becomes a file."""
    return to_json(_plain(value, artifacts), inf_nan_mode="null")
