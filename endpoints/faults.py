"""What an endpoint's error means: wait, try again, call the operator, or fail this one item."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, NamedTuple

from endpoints.models import Endpoint
from endpoints.replies import Status
from jobs.steps import Busy, Pause, Retry

if TYPE_CHECKING:
    from endpoints.transport import Received

_BILLING_CODE = re.compile(r"insufficient_(quota|balance|credit|fund)|billing|spend_limit|credit_")
_BILLING = re.compile(r"credit balance|insufficient (balance|credit|fund)|out of credits")
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not.valid|invalid|expired)")
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|(unknown|invalid|no such|not a valid).model"
    r"|model\b.{0,120}(not found|does not exist)"
)
_FILTERED = re.compile(
    r"content.?filter|content.(management.)?policy|responsibleai|prohibited_content"
    r"|data_inspection_failed|invalid_prompt|was flagged"
)
_TOO_LONG = re.compile(r"context.(length|size|window)|too long|too large|maximum.{0,30}tokens")


class Fault(NamedTuple):
    status: int
    code: str  # The error's own code and type, in lower case.
    param: str
    message: str

    @property
    def words(self) -> str:
        return f"{self.code} {self.param} {self.message}".lower()

    @property
    def about_the_item(self) -> bool:
        return bool(_FILTERED.search(self.words) or _TOO_LONG.search(self.words))


def fault_in(received: "Received") -> Fault | None:
    """The error, wherever this provider puts it. Some send one with the status 200."""
    data = received.data[0] if isinstance(received.data, list) and received.data else received.data
    body = data if isinstance(data, dict) else {}
    if received.status < 300 and (not body.get("error") or body.get("choices")):
        return None
    error = body.get("error") or body
    error = error if isinstance(error, dict) else {"message": error}
    status = received.status
    if status < 300:
        code = error.get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 500
    said = error.get("message") or error.get("detail") or ""
    if not said and not received.text.lstrip().startswith("<"):
        said = received.text
    code = f"{error.get('code') or ''} {error.get('type') or ''}".lower()
    return Fault(status, code, str(error.get("param") or ""), " ".join(str(said).split())[:400])


def failure_of(
    fault: Fault, received: "Received", endpoint: Endpoint, model: str
) -> tuple[Status, str]:
    """The status and reason if only this item is at fault. Anything else is raised."""
    said = f"{endpoint.name} answered {fault.status}" + (
        f': "{fault.message}"' if fault.message else "."
    )
    words = fault.words
    if _FILTERED.search(words) and fault.status != 429:
        return Status.BLOCKED, said
    if fault.status == 402 or _BILLING_CODE.search(fault.code) or _BILLING.search(words):
        raise Pause(f"The quota or credit is spent. {said}")
    if fault.status in (401, 403, 407) or _BAD_KEY.search(words):
        if endpoint.api_key_env:
            raise Pause(f"The key in {endpoint.api_key_env} was not accepted. {said}")
        raise Pause(f"The endpoint wants a key: name its variable in api_key_env. {said}")
    if fault.status < 400:
        raise Pause(f"{endpoint.base_url} redirects elsewhere. Give the final address as base_url.")
    if fault.status in (404, 405, 501) or (fault.status < 500 and _NO_MODEL.search(words)):
        raise Pause(f'The model "{model}" was not found at {endpoint.base_url}. {said}')
    if _TOO_LONG.search(words) and (fault.status != 429 or "request too large" in words):
        return Status.ERROR, said
    wait = retry_after(received.headers)
    if fault.status == 429 or (fault.status >= 500 and wait is not None):
        raise Busy(said, wait)
    if fault.status >= 500 or fault.status in (408, 409, 425):
        raise Retry(said)
    return Status.ERROR, said


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, given in milliseconds, in seconds or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    try:
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    except (ValueError, OverflowError):
        return None
