"""Asking a model once, in the dialect that its endpoint speaks, and counting what that cost."""

import json
import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from endpoints.faults import Fault, failure_of, fault_in
from endpoints.models import Endpoint
from endpoints.replies import Reply, Status, chat_reply
from endpoints.specs import ModelSpec
from jobs.steps import Retry, Usage

if TYPE_CHECKING:
    from endpoints.transport import Received

DEFAULT_MAX_TOKENS = 1024
DEFAULT_MAX_TOKENS_WITH_REASONING = 8192
TOP_LOGPROBS, FEW_TOP_LOGPROBS = 20, 5  # The most that OpenAI allows, and that Azure does.
LONG_REPLY_TOKENS = 2048  # Beyond these, many log-probabilities would make a reply too large.

_NO_SYSTEM = re.compile(r"system.(role|message|prompt)|role.{0,40}system|developer instruction")

Message = dict[str, str]

# What each model at each address turned out not to take. Every process learns it for itself.
_rejected: dict[tuple[str, str], frozenset[str]] = {}


class Request(NamedTuple):
    messages: list[Message]
    schema: dict[str, Any] | None = None  # Only a help: the prompt must ask for the JSON too.
    moderations: bool = False  # Send the text to /moderations, whose result is the reply's JSON.
    logprobs: bool = False  # Ask for them, where the endpoint takes that.


def strict_object(**properties: Any) -> dict[str, Any]:
    """A JSON schema in the form that strict endpoints demand."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def ask(endpoint: Endpoint, spec: ModelSpec, request: Request, usage: Usage) -> Reply:
    """The reply, good or bad. Raises `Retry`, `Busy` or `Pause` if the item is not at fault."""
    sent = "\n\n".join(message["content"] for message in request.messages)
    if spec.context_tokens and tokens_in(sent) > spec.context_tokens:
        problem = f"It is longer than context_tokens ({spec.context_tokens:,}), so was not sent."
        return Reply(Status.TRUNCATED, problem=problem)
    received, fault = _exchange(endpoint, spec, request, sent)
    if fault:
        status, problem = failure_of(fault, received, endpoint, spec.model)
        return Reply(status, problem=problem, raw=received.text[:10_000])
    read = _moderations_reply if request.moderations else chat_reply
    reply = read(received.data, received.text)
    tokens_read = _count(usage, spec, received.data.get("usage"), sent, reply)
    if reply.ok and _was_cut(sent, tokens_read):
        problem = f"The endpoint read only {tokens_read:,} tokens of it. Raise its context size."
        return replace(reply, status=Status.TRUNCATED, problem=problem)
    return reply


def _exchange(
    endpoint: Endpoint, spec: ModelSpec, request: Request, sent: str
) -> tuple["Received", Fault | None]:
    """Ask, and ask again without whatever the endpoint turns down."""
    from endpoints.transport import post

    if request.moderations:
        body = {"model": spec.model, "input": sent, **spec.extra}
        received = post(endpoint, "/moderations", body, seconds=spec.timeout)
        return received, fault_in(received)
    known = (endpoint.base_url, spec.model)
    rejected = _rejected.get(known, frozenset())
    while True:
        body = _body(spec, request, rejected)
        received = post(endpoint, "/chat/completions", body, seconds=spec.timeout)
        if not (fault := fault_in(received)):
            _rejected[known] = rejected | _rejected.get(known, frozenset())
            return received, None
        field = _rejected_field(fault, body)
        if field == "logprobs" and "top_logprobs" not in rejected:  # Fewer may be allowed.
            field = "top_logprobs"
        if not field or field in rejected:
            return received, fault
        rejected |= {field}


def _body(spec: ModelSpec, request: Request, rejected: frozenset[str]) -> dict[str, Any]:
    messages = request.messages
    if "system" in rejected and len(messages) > 1 and messages[0]["role"] == "system":
        joined = f"{messages[0]['content']}\n\n{messages[1]['content']}"
        messages = [{**messages[1], "content": joined}, *messages[2:]]
    body: dict[str, Any] = {"model": spec.model, "messages": messages}
    if "temperature" not in rejected:
        body["temperature"] = spec.temperature
    if "max_tokens" in rejected:
        body["max_completion_tokens"] = spec.max_tokens or DEFAULT_MAX_TOKENS_WITH_REASONING
    else:
        body["max_tokens"] = spec.max_tokens or DEFAULT_MAX_TOKENS
    if request.schema and spec.json_schema and "response_format" not in rejected:
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.logprobs and "logprobs" not in rejected:
        longest = body.get("max_tokens") or body["max_completion_tokens"]
        few = "top_logprobs" in rejected or longest > LONG_REPLY_TOKENS
        body |= {"logprobs": True, "top_logprobs": FEW_TOP_LOGPROBS if few else TOP_LOGPROBS}
    return body | spec.extra


def _rejected_field(fault: Fault, body: dict[str, Any]) -> str | None:
    if "logprobs" in body and "logprob" in fault.words and fault.status in (400, 403, 422):
        return "logprobs"
    if fault.status not in (400, 422) or fault.about_the_item:
        return None
    if "max_tokens" in body and "max_tokens" in fault.words and "support" in fault.words:
        return "max_tokens"
    if "max_tokens" in body and "max_completion_tokens" in fault.words:
        return "max_tokens"
    if "temperature" in body and "temperature" in fault.words:
        return "temperature"
    if body["messages"][0]["role"] == "system" and _NO_SYSTEM.search(fault.words):
        return "system"
    # Endpoints word these in too many ways to list. They are remembered only if that helps.
    return next((field for field in ("response_format", "logprobs") if field in body), None)


def _moderations_reply(data: Any, body: str) -> Reply:
    results = data.get("results") if isinstance(data, dict) else None
    if not (isinstance(results, list) and results):
        raise Retry("The reply is not a moderation result. Check that base_url ends as in …/v1.")
    return Reply(Status.OK, json.dumps(results[0]), raw=body)


def _count(usage: Usage, spec: ModelSpec, reported: Any, sent: str, reply: Reply) -> int:
    """Add the call to `usage`, and give the tokens that the endpoint says it read, or 0."""
    read, written, total = (
        n
        if isinstance(reported, dict) and type(n := reported.get(name)) is int and 0 <= n < 10**9
        else None
        for name in ("prompt_tokens", "completion_tokens", "total_tokens")
    )
    sent_tokens = tokens_in(sent) if read is None else read
    tokens_out = tokens_in(reply.reasoning + reply.text) if written is None else written
    if read is not None and total:  # Some count reasoning, which is paid for, only in the total.
        tokens_out = max(tokens_out, total - read)
    usage.calls += 1
    usage.input_tokens += sent_tokens
    usage.output_tokens += tokens_out
    usage.cost += spec.cost(sent_tokens, tokens_out)
    usage.guessed |= read is None or written is None
    return read or 0


def tokens_in(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / 4)


def _was_cut(sent: str, tokens_read: int) -> bool:
    """Ollama cuts input at its context size without a word. The sign is a count that sits at a
    power of two, and is too small for the text."""
    if tokens_read < 1000 or len(sent) < 5 * tokens_read:
        return False
    return bool(abs(tokens_read - 2 ** round(math.log2(tokens_read))) <= 8)
