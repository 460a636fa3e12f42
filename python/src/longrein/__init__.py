"""Tools for Longrein agents. The HTTP clients are in `longrein.client`, which a worker need not load."""

from .call import Artifact, Artifacts, Call, ToolError, User
from .tools import Approval, Escalation, Reconciliation, Tool, tool

__all__ = [
    "Approval",
    "Artifact",
    "Artifacts",
    "Call",
    "Escalation",
    "Reconciliation",
    "Tool",
    "ToolError",
    "User",
    "tool",
]
