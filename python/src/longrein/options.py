"""The options of `@tool` that the harness alone acts on."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel

DURATIONS = frozenset({"cache", "rest", "delay", "within"})
GUARDS = frozenset(
    {"once", "auth_required", "rules", "masked", "sensitive", "field_permissions", "rate_limit", "tenant"}
)
"""Without the harness, a tool that has one of these would do or show more than it was meant to."""


class Options(TypedDict, total=False):
    """Each means what it does on a tool in the config. A duration is seconds, a timedelta, or text such as "5m"."""

    output_schema: Any
    """A type that pydantic knows, or a JSON Schema."""
    rate_limit: str
    concurrency: int
    breaker: bool | Mapping[str, object]
    cache: bool | float | timedelta | str
    retry: Mapping[str, object]
    fallback: str
    repeatable: bool
    once: Sequence[str] | Mapping[str, object]
    auth_required: bool
    examples: Sequence[Mapping[str, object]]
    aliases: Sequence[str]
    tags: Sequence[str]
    rules: Sequence[Mapping[str, object]]
    tenant: str
    shown: bool
    untrusted: bool | Sequence[str]
    outgoing: bool
    fixed_recipient: bool
    masked: bool
    reveal: Sequence[str] | Mapping[str, str | Sequence[str]]
    sensitive: Sequence[str]
    field_permissions: Mapping[str, str]


def milliseconds(duration: object) -> int | None:
    if duration is None:
        return None
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(seconds, int | float) or seconds <= 0:
        raise ValueError(f"{duration!r} is no duration. Give seconds above 0, or a timedelta.")
    return round(seconds * 1000)


def check_options(options: Options) -> None:
    if strays := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"@tool has no option `{min(strays)}`. It has: {', '.join(Options.__annotations__)}.")


def _setting(key: str, value: Any) -> object:
    if key in DURATIONS and not isinstance(value, bool | str):
        return milliseconds(value)
    if key == "output_schema" and not isinstance(value, Mapping):
        return TypeAdapter(value).json_schema(mode="serialization")
    # The keys of these are ours. Those of other maps name the user's own fields.
    if key in ("breaker", "retry", "once", "escalate") and isinstance(value, Mapping):
        return describe_options(value)
    if key == "rules" and isinstance(value, Sequence):
        return [describe_options(rule) for rule in value]
    return value


def describe_options(options: Mapping[str, object]) -> dict[str, object]:
    """The options in the words of the harness's config."""
    return {to_camel(key): _setting(key, value) for key, value in options.items() if value is not None}
