from typing import Any

from pydantic import Field

from ..wire import Wire
from .models import Run, Source, Usage, Wait


class Event(Wire):
    """An event of a run, such as `text.delta`, or of a session, such as `reply`. Its `type` says which fields are set."""

    type: str
    text: str = ""
    run_id: str | None = None
    session: str | None = None
    step: int | None = None
    usage: Usage | None = None
    call_id: str | None = None
    tool: str | None = None
    args: Any = None
    result: str | None = None
    is_error: bool = False
    source: Source | None = None
    wait: Wait | None = None
    run: Run | None = None
    cursor: str | None = None
    at: str | None = None
    id: str | None = None
    from_: str | None = Field(default=None, alias="from")
    by: Any = None
    status: str | None = None
    wait_id: str | None = None
    kind: str | None = None
    notice: str | None = None
