"""A function's parameters as a JSON Schema, and JSON as its arguments."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from .call import Call, ToolError


class _Untitled(GenerateJsonSchema):
    """A title only repeats the name, and costs tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., object]) -> None:
        hints = get_type_hints(function, include_extras=True)
        self._contexts: list[str] = []
        # Fields go by alias, so that a parameter may be named `json`, `schema` or `copy`.
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) or name not in hints:
                raise TypeError(f"{function.__name__} takes `{parameter}`. Give each argument a name and a type hint.")
            if Call in (hints[name], *get_args(hints[name])):
                self._contexts.append(name)
                continue
            key = f"field{len(fields)}"
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[key] = (Annotated[hints[name], Field(alias=name)], default)
            self._names[key] = name
        self._model = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self._model.model_json_schema(schema_generator=_Untitled)
        schema.pop("title", None)
        return schema

    def parse(self, args: object, call: Call) -> dict[str, Any]:
        try:
            # As JSON, in which even a strict model takes a date as text.
            parsed = self._model.model_validate_json(to_json(args))
        except ValidationError as error:
            issues = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"The arguments are wrong: {issues}.") from None
        return {name: getattr(parsed, key) for key, name in self._names.items()} | dict.fromkeys(self._contexts, call)
