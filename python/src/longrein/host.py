"""Runs in the sandbox: loads one file and calls its tool for the harness. See src/sandbox/guest/protocol.ts."""

import ctypes
import inspect
import json
import os
import platform
import sys
import threading
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Awaitable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .call import Artifact, Call, ToolError, User
from .memory_watch import MemoryWatch
from .results import encode
from .tools import Reconciliation, load_tools

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

SET_FILTER, ON_ALL_THREADS = 1, 1


class Channel:
    """The lines to and from the harness, and so the call's artifacts."""

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(3, "rb"), os.fdopen(4, "wb")
        self._writing, self._asking = threading.Lock(), threading.Lock()

    def write(self, message: bytes, file: bytes = b"") -> None:
        with self._writing:
            self._output.write(b"%b\t%b\n" % (message, b64encode(file)))
            self._output.flush()

    def send(self, message: dict[str, object], file: bytes = b"") -> None:
        self.write(json.dumps(message).encode(), file)

    def receive(self) -> tuple[dict[str, Any], bytes]:
        line = self._input.readline()
        if not line:
            os._exit(0)
        message, _, file = line.partition(b"\t")
        return json.loads(message), b64decode(file)

    def _ask(self, message: dict[str, object], file: bytes = b"") -> tuple[object, bytes]:
        with self._asking:
            self.send(message, file)
            answer, data = self.receive()
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["artifact"], data

    def put(self, name: str, data: str | bytes, media_type: str | None = None) -> Artifact:
        message: dict[str, object] = {"type": "put", "name": name, "isText": isinstance(data, str)}
        if media_type:
            message["mediaType"] = media_type
        return Artifact.model_validate(self._ask(message, data.encode() if isinstance(data, str) else data)[0])

    def get(self, id: str) -> bytes:
        return self._ask({"type": "get", "id": id})[1]


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("program", ctypes.c_char_p))


def refuse_exec(program: bytes) -> None:
    """bubblewrap cannot do this, since it has to start this very process."""
    seccomp = 277 if platform.machine() == "aarch64" else 317
    words = map(ctypes.c_long, (seccomp, SET_FILTER, ON_ALL_THREADS))
    if ctypes.CDLL(None, use_errno=True).syscall(*words, ctypes.byref(_Filter(len(program) // 8, program))) != 0:
        raise OSError(ctypes.get_errno(), "The kernel refused the seccomp filter")


class Host:
    def __init__(self, channel: Channel, cap_bytes: int) -> None:
        self._channel, self._cap_bytes = channel, cap_bytes

    @cached_property
    def _loop(self) -> "AbstractEventLoop":
        """One for all calls, so that a tool can keep connections. Sync tools are spared the import."""
        import asyncio

        return asyncio.new_event_loop()

    def _load(self, message: dict[str, Any]) -> None:
        if program := message.get("execFilter"):
            refuse_exec(b64decode(program))
        path = Path(message["path"]).resolve()
        watch = MemoryWatch(path.parent, self._cap_bytes, self._channel.send)
        watch.sample()
        watch.start()
        tools = load_tools(path)
        # A host that is asked for no tool lists them all.
        if name := message["export"]:
            self._tool = tools[name]
        listed = [] if name else [each.describe() for each in tools.values()]
        self._channel.write(encode({"type": "loaded", "value": listed}))

    def _call(self, message: dict[str, Any]) -> None:
        fields, role = message["call"], message["args"]["role"]
        user = User.model_validate(fields["user"])
        key, deadline_ms = fields["idempotencyKey"], fields["deadlineMs"]
        call = Call(user, fields["runId"], fields["session"], key, deadline_ms, self._channel)
        value = self._tool.start(message["args"]["args"], call, role)
        if inspect.isawaitable(value):
            awaited: Awaitable[object] = value
            value = self._loop.run_until_complete(awaited)
        # A check that forgets to return must not read as "no".
        if role == "reconcile" and not (isinstance(value, Reconciliation) and value.happened in (True, False)):
            raise TypeError("`reconcile` must return a Reconciliation.")
        if role == "when":
            value = value is None or bool(value)
        result = encode(value, self._channel)
        self._channel.write(b'{"type":"returned","cpuMs":%d,"value":%b}' % (time.process_time() * 1000, result))

    def serve(self) -> None:
        while True:
            message, _ = self._channel.receive()
            try:
                (self._load if message["type"] == "load" else self._call)(message)
            except MemoryError:
                traceback.print_exc()
                os._exit(1)
            except Exception as error:  # noqa: BLE001 - whatever a tool raises fails only its call
                self._channel.send({"type": "threw", "cpuMs": time.process_time() * 1000, **_describe(error)})


def _describe(error: Exception) -> dict[str, object]:
    if isinstance(error, ToolError):
        return {"message": str(error), "noEffect": True, "retryable": error.retryable}
    return {"message": f"{type(error).__name__}: {error}", "noEffect": False, "trace": traceback.format_exc()}


if __name__ == "__main__":
    Host(Channel(), int(sys.argv[1])).serve()
