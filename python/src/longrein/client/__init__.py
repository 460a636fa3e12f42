"""The HTTP API, for sync and for async code."""

from ..call import Artifact
from .asynchronous import AsyncClient
from .models import ApiError, Attachment, Event, FoundMemory, Memory, Run, Task, Wait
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
