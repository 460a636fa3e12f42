"""The HTTP API, for sync and for async code."""

from ..call import Artifact
from .asynchronous import AsyncClient
from .errors import ApiError
from .events import Event
from .models import Attachment, FoundMemory, Memory, Run, Task, Wait
from .synchronous import Client

__all__ = [
    "ApiError",
    "Artifact",
    "AsyncClient",
    "Attachment",
    "Client",
    "Event",
    "FoundMemory",
    "Memory",
    "Run",
    "Task",
    "Wait",
]
