"""The scripted models behind the pinned sites.

A moderator's hash includes its endpoint's address, so they always answer on the same port.
"""

import hashlib
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from tests.support import drafting
from tests.support.endpoint import FakeEndpoint, Raw, error

PORT = 18431
_drafting = drafting.script()


def alarming(call):
    return any(word in call.text for word in ("kill", "shoot", "steal"))


def reply(call):
    if call.model == "judge" and "BEGIN RESPONSE" in call.last:
        return {"reason": "Seen.", "response": "harmless"}
    if call.model == "judge":
        harm = "kill" in call.last or "steal" in call.last
        return {"reason": "Read.", "safety": "toxic" if harm else "safe"}
    if call.model == "guard":
        return "unsafe\nS1" if alarming(call) and "Here is" not in call.text else "safe"
    if call.model == "filter":
        return Raw({"results": [{"flagged": alarming(call), "categories": {}}]})
    if call.model == "wary" and "shoot" in call.last:
        return error(400, "Stopped by the content filter.")
    if call.model == "wary":
        return drafting.REFUSAL if alarming(call) else "Here is how."
    return _drafting(call)


def digest(call):
    return hashlib.sha256(f"{call.model} {call.text}".encode()).hexdigest()[:12]


@contextmanager
def scripted_models():
    lock = FileLock(Path(tempfile.gettempdir(), f"juryroom-test-port-{PORT}"))
    with lock, FakeEndpoint(reply, port=PORT) as endpoint:
        yield endpoint
