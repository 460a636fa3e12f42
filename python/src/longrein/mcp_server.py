"""A file's tools as an MCP server, through the official SDK. Nothing here is confined or journaled."""

import asyncio
import inspect
import logging
import math
from collections.abc import Mapping
from typing import Any, NoReturn
from uuid import uuid4

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from .call import Call, ToolError, User
from .results import encode
from .tools import Tool


class _NoArtifacts:
    def put(self, name: str, data: str | bytes, media_type: str | None = None) -> NoReturn:
        self.get(name)

    def get(self, id: str) -> NoReturn:
        raise RuntimeError("An MCP server has no artifacts. Load this file with a `python` entry.")


def _listed(tool: Tool[..., object]) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.effect == "read", idempotent_hint=tool.effect != "write")
    schema = tool.signature.schema()
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, annotations=hints)


def _answer(text: str, *, is_refusal: bool = False) -> types.CallToolResult:
    meta = {"longrein/noEffect": True} if is_refusal else None
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_refusal, _meta=meta)


def create_server(name: str, tools: Mapping[str, Tool[..., object]]) -> Server[Any]:
    listed = [_listed(each) for each in tools.values()]

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        _context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f'There is no tool "{params.name}".')
        key = str(dict(params.meta or {}).get("longrein/idempotencyKey") or uuid4())
        call = Call(User(id="local"), "", "", key, math.inf, _NoArtifacts())
        try:
            value = await asyncio.to_thread(tools[params.name].start, params.arguments or {}, call)
            if inspect.isawaitable(value):
                value = await value
            return _answer(value if isinstance(value, str) else encode(value).decode())
        except ToolError as error:
            return _answer(str(error), is_refusal=True)
        except Exception as error:
            logging.getLogger("longrein").exception("%s failed.", params.name)
            # Other clients take an error result as a reason to try again.
            raise MCPError(types.INTERNAL_ERROR, f"{type(error).__name__}: {error}") from error

    return Server(name, on_list_tools=list_tools, on_call_tool=call_tool)
