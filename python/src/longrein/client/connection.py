"""Sign-in, errors, and what may be tried again."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import httpx
from pydantic_core import to_json

from .errors import ApiError
from .routes import Route

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10
# A decision is answered only when its run ends, while a stream has heartbeats.
PATIENT, STREAMING = httpx.Timeout(30, read=None), httpx.Timeout(30, read=90)

Token = str | Callable[[], str] | None


def problem_error(problem: Mapping[str, Any]) -> ApiError:
    return ApiError(problem["status"], problem["code"], problem["detail"], problem["hint"])


def error_of(response: httpx.Response) -> ApiError:
    if response.headers.get("content-type") == "application/problem+json":
        return problem_error(response.json())
    detail = f"The answer had the status {response.status_code}."
    return ApiError(response.status_code, "unexpected_answer", detail, "Check `url`, and any proxy in between.")


@dataclass(frozen=True, repr=False)
class Connection:
    url: str
    token: Token
    retries: int

    def request(self, http: httpx.Client | httpx.AsyncClient, route: Route[object]) -> httpx.Request:
        headers = dict(route.headers)
        if token := self.token() if callable(self.token) else self.token:
            headers["authorization"] = f"Bearer {token}"
        if route.body is not None:
            headers["content-type"] = "application/json"
        query: dict[str, Any] = dict(route.query)
        return http.build_request(
            route.method,
            self.url.rstrip("/") + route.path,
            params=query or None,
            headers=headers,
            content=None if route.body is None else to_json(route.body, inf_nan_mode="null"),
            timeout=STREAMING if headers.get("accept") == "text/event-stream" else PATIENT,
        )

    def pause(self, failures: float, error: Exception, least_seconds: float = 0) -> float:
        """The seconds before another try. Raises `error` when there is to be none."""
        if failures > self.retries or least_seconds > LONGEST_PAUSE_SECONDS:
            raise error
        seconds = min(FIRST_PAUSE_SECONDS * math.pow(2, failures - 1), LONGEST_PAUSE_SECONDS)
        return least_seconds + seconds * random.uniform(0.5, 1)

    def pause_after(self, outcome: httpx.Response | httpx.TransportError, route: Route[object], failures: int) -> float:
        if isinstance(outcome, httpx.TransportError):
            return self.pause(failures if route.is_repeatable else math.inf, outcome)
        may_pass = outcome.status_code == 429 or (route.is_repeatable and outcome.status_code >= 502)
        asked = outcome.headers.get("retry-after", "")
        return self.pause(failures if may_pass else math.inf, error_of(outcome), int(asked) if asked.isdigit() else 0)
