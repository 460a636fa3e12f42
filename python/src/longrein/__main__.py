"""`python -m longrein tools.py`"""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout
from pathlib import Path

from .options import GUARDS
from .tools import load_tools


def main() -> None:
    parser = argparse.ArgumentParser("python -m longrein", description="Serves a file's tools over MCP.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--port", type=int, help="serve HTTP at 127.0.0.1:PORT/mcp, in place of stdio")
    parser.add_argument("--unguarded", action="store_true", help="the client holds permissions, bind and approval")
    options = parser.parse_args()
    if not options.file.is_file():
        parser.error(f"{options.file} is no file.")
    try:
        import uvicorn
        from mcp.server.stdio import stdio_server

        from .mcp_server import create_server
    except ImportError as error:
        parser.error(f"{error}. Install this package with its `mcp` extra.")

    with redirect_stdout(sys.stderr):
        tools = load_tools(options.file.resolve())
    guarded = [
        name
        for name, each in tools.items()
        if each.permissions or each.bind or each.approval or GUARDS & each.options.keys()
    ]
    if guarded and not options.unguarded:
        parser.error(
            f"MCP cannot hold the guards, such as permissions, bind or approval, of {', '.join(guarded)}. "
            "Set them in the `overrides` of the client's config, and pass --unguarded."
        )
    server = create_server(options.file.stem, tools)

    async def serve_stdio() -> None:
        async with stdio_server() as (reader, writer):
            with redirect_stdout(sys.stderr):
                await server.run(reader, writer, server.create_initialization_options())

    if options.port is None:
        asyncio.run(serve_stdio())
    else:
        uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=options.port)


if __name__ == "__main__":
    main()
