"""`@tool`. It only describes a function: the harness holds the function to what is declared."""

import importlib.util
import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, update_wrapper
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, TypeVar, get_args, overload

from typing_extensions import Unpack

from .call import Call
from .options import Options, check_options, describe_options, milliseconds
from .signature import Signature

P = ParamSpec("P")
R = TypeVar("R")
Effect = Literal["read", "idempotent", "write"]
Role = Literal["execute", "reconcile", "when"]


@dataclass(frozen=True)
class Reconciliation:
    """Whether a call with an unknown outcome took effect and, if so, its result."""

    happened: bool
    result: object = None


@dataclass(frozen=True, kw_only=True)
class Escalation:
    """After this time, approvers with the permission `by` may decide too."""

    after: float | timedelta
    by: str


@dataclass(frozen=True, kw_only=True)
class Approval:
    when: Callable[..., bool | Awaitable[bool]] | None = None
    """Asks only when this is true, or raises. It takes any of the tool's parameters, and a `Call`."""
    by: str | None = None
    expires: float | timedelta | None = None
    background: bool | None = None
    self_approval: bool | None = None
    count: int | None = None
    """How many different people must approve."""
    confirm: bool | None = None
    """Asks the user themselves. With `by` or `count`, staff are asked after that."""
    remind: float | timedelta | None = None
    escalate: Escalation | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.count, int | None):
            raise TypeError("`count` is a whole number, such as 2.")
        if not isinstance(self.escalate, Escalation | None):
            raise TypeError("`escalate` is an Escalation(after=..., by=...).")

    def describe(self) -> dict[str, Any]:
        """The rule in the words of the harness's config."""
        return _given(
            by=self.by,
            expires=milliseconds(self.expires),
            background=self.background,
            self=self.self_approval,
            count=self.count,
            confirm=self.confirm,
            remind=milliseconds(self.remind),
            escalate=self.escalate and {"after": milliseconds(self.escalate.after), "by": self.escalate.by},
        )


Reconcile = Callable[..., Reconciliation | Awaitable[Reconciliation]]


def _given(**fields: object) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


@dataclass(eq=False)
class Tool(Generic[P, R]):
    """It can still be called as the plain function."""

    function: Callable[P, R]
    name: str
    description: str
    effect: Effect
    permissions: Sequence[str]
    bind: Mapping[str, str]
    approval: Approval | None
    timeout_ms: int | None
    reconcile: Reconcile | None
    options: Options

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @cached_property
    def signature(self) -> Signature:
        # Not at decoration, when a hint may name a class that comes later in the file.
        return Signature(self.function)

    @cached_property
    def _checks(self) -> dict[Role, Callable[..., object]]:
        checks: dict[Role, Callable[..., object]] = {}
        if self.reconcile:
            checks["reconcile"] = self.reconcile
        if self.approval and self.approval.when:
            checks["when"] = self.approval.when
        return checks

    def describe(self) -> dict[str, Any]:
        """The tool in the words of the harness's config."""
        known = {"call", *inspect.signature(self.function).parameters}
        for role, check in self._checks.items():
            if strays := inspect.signature(check).parameters.keys() - known:
                raise TypeError(f"`{role}` of {self.name} takes `{min(strays)}`. It may take: {sorted(known)}.")
        return _given(
            name=self.name,
            description=self.description,
            inputSchema=self.signature.schema(),
            effect=self.effect,
            permissions=self.permissions,
            bind=dict(self.bind),
            timeout=self.timeout_ms,
            approval=self.approval and self.approval.describe(),
            checks=list(self._checks),
            **describe_options(self.options),
        )

    def start(self, args: object, call: Call, role: Role = "execute") -> object:
        """The result, or an awaitable of it."""
        given = self.signature.parse(args, call)
        function: Callable[..., object] = self.function
        if role == "execute":
            return function(**given)
        check = self._checks[role]
        return check(**{name: given.get(name, call) for name in inspect.signature(check).parameters})


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    effect: Effect = "write",
    permissions: Sequence[str] = (),
    bind: Mapping[str, str] | None = None,
    approval: bool | Approval = False,
    timeout: float | timedelta | None = None,
    reconcile: Reconcile | None = None,
    **options: Unpack[Options],
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    effect: Effect = "write",
    permissions: Sequence[str] = (),
    bind: Mapping[str, str] | None = None,
    approval: bool | Approval = False,
    timeout: float | timedelta | None = None,
    reconcile: Reconcile | None = None,
    **options: Unpack[Options],
) -> Tool[P, R] | Callable[[Callable[P, R]], Tool[P, R]]:
    """Makes a tool of a sync or async function. It is a write unless `effect` says otherwise."""
    check_options(options)
    if effect not in get_args(Effect):
        raise ValueError(f"{effect!r} is no effect. Use one of {get_args(Effect)}.")
    if not isinstance(approval, bool | Approval):
        raise TypeError("`approval` is True, False or an Approval(...).")
    rule = Approval() if approval is True else approval or None

    def decorate(function: Callable[P, R]) -> Tool[P, R]:
        text = description or inspect.getdoc(function)
        if not text:
            raise ValueError(f"{function.__name__} has no docstring. Write one: it tells the model what the tool does.")
        title, timeout_ms = name or function.__name__, milliseconds(timeout)
        made = Tool(function, title, text, effect, permissions, bind or {}, rule, timeout_ms, reconcile, options)
        update_wrapper(made, function, updated=())
        return made

    return decorate(function) if function else decorate


def load_tools(path: Path) -> dict[str, Tool[..., object]]:
    """Imports a file, which can import its neighbours, and finds the tools that it defines or imports."""
    sys.path.insert(0, str(path.parent))
    name = f"longrein_{path.stem}" if path.stem in sys.modules else path.stem
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    tools: dict[str, Tool[..., object]] = {}
    for each in vars(module).values():
        if isinstance(each, Tool) and tools.setdefault(each.name, each) is not each:
            raise ValueError(f'Two tools are named "{each.name}". Rename one.')
    if not tools:
        raise ValueError(f"{path.name} has no tool. Put @tool on a function.")
    return tools
