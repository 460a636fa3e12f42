from typing import Any

from ..wire import Wire
from .models import Run, Source, Usage, Wait


class Event(Wire):
    """A live event, such as `text.delta`. Only the fields of its `type` are set."""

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
