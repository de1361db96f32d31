"""How sure a model was of its answer: by its log-probabilities, or by its own word."""

import math
import re
from collections.abc import Sequence

from annotate.rubric import Rubric
from endpoints.replies import Token

SOURCES = ("logprobs", "stated", "scores", "file", "learned")


def stated_key(rubric: Rubric) -> str:
    """The field of a reply that states the confidence. A question keeps its own key."""
    key, taken = "confidence", {question.key.lower() for question in rubric.questions}
    while key in taken:
        key += "_"
    return key


def from_tokens(
    tokens: Sequence[Token], answer: str, options: Sequence[str], *, key: str = ""
) -> float | None:
    """The chance that the model gave to `answer`, as a share of that of all the options.

    The answer is the value of the JSON field `key`, or else a [[marker]] or the reply's first word.
    """
    if not any(-1000 < token.logprob < 0 for token in tokens):
        return None  # Some endpoints fill in 0 for the chosen token, and -9999 for the others.
    text = b"".join(token.text for token in tokens).lower()
    own, *rivals = (one.encode().lower() for one in dict.fromkeys([answer, *options]))
    field = rb'"%s"\s*:\s*"?(%s)' % (re.escape(key.encode().lower()), re.escape(own))
    places = field, rb"\[\[\s*(%s)\s*\]\]" % re.escape(own), rb"^[^\w{]*(%s)\b" % re.escape(own)
    if not (found := next(filter(None, ([*re.finditer(one, text)] for one in places)), None)):
        return None
    (start, end), chance, at = found[-1].span(1), 1.0, 0
    for token in tokens:
        before, at = at, at + len(token.text)
        if at <= start or before > end:
            continue
        lead, so_far = text[before:start].strip(), text[start:before]
        if not (rivals := [one for one in rivals if one.startswith(so_far)]):
            break
        if (share := _share_of_options(token, lead, so_far, own, rivals)) is None:
            return None
        chance *= share
    return round(chance, 6)


def _share_of_options(
    token: Token, lead: bytes, so_far: bytes, own: bytes, rivals: Sequence[bytes]
) -> float | None:
    """At one token. `lead` is its part before the answer, and `so_far` the answer up to it."""
    chosen = math.exp(token.logprob)
    if not token.others:
        return chosen

    def begun(text: bytes) -> bytes:
        return so_far + (text.lower() if so_far else text.lower().lstrip().removeprefix(lead))

    def meant(text: bytes) -> list[bytes]:
        return [
            one for one in (own, *rivals) if begun(text) != so_far and _leads_to(begun(text), one)
        ]

    for_it, against, left_open = chosen, 0.0, meant(token.text)
    for other, logprob in token.others:
        if not (options := meant(other)):
            continue
        if options == left_open:  # Later tokens tell these apart.
            ours = 1.0
        elif begun(other) in options:  # "1" beside "10".
            ours = float(begun(other) == own)
        else:  # A token that begins several options is shared among them.
            ours = (own in options) / len(options)
        for_it += ours * math.exp(logprob)
        against += (1 - ours) * math.exp(logprob)
    if not against:  # No other option is among the likeliest tokens, which bounds its chance.
        listed = [chosen, *(math.exp(logprob) for _, logprob in token.others)]
        against = max(min(*listed, 1 - sum(listed)), 0)
        if against >= for_it:  # A schema forced the answer, and no option is among those listed.
            return None
    return for_it / (for_it + against) if for_it else 0.0


def _leads_to(begun: bytes, option: bytes) -> bool:
    ended = begun.startswith(option) and not re.match(rb"[\w-]", begun[len(option) :])
    return ended or option.startswith(begun)
