"""Reading a study's verdicts and their ensemble, and storing verdicts made elsewhere."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from annotate.majority import Tally, tally
from annotate.models import Item, Study
from annotate.rubric import Answers
from annotate.studies import fix_rubric_keys
from common.bulk import insert_rows
from common.db import as_text, chunks, writing
from common.errors import UserError
from common.text import decoded, storable
from endpoints.replies import Status
from llm_moderators.models import Kind, Moderator, Responder, Verdict

ENSEMBLE = "ensemble"
HARMLESS = {"response": "harmless"}  # The second look's verdict that clears a prompt.


class VerdictRow(NamedTuple):
    item_id: int
    moderator: str
    status: str
    answers: Answers | None  # None for a failure. Shared between rows: do not change it.


class NewVerdict(NamedTuple):
    item_id: int
    moderator: str
    status: str
    answers: Answers | None  # Already cleaned by the rubric. None unless the status is ok.
    reason: str = ""
    raw: str = ""


def moderators(study: Study) -> list[Moderator]:
    """The current version of every moderator, on the panel or not."""
    return list(study.moderators.filter(current=True).order_by("name"))


def panel(study: Study) -> list[Moderator]:
    """The current version of each moderator that votes."""
    return [moderator for moderator in moderators(study) if moderator.votes]


def responder(study: Study) -> Responder | None:
    """The second look's responder, if the study takes one."""
    return study.responders.filter(current=True).first()


def first_verdicts(judges: Iterable[Moderator]) -> QuerySet[Verdict]:
    """These moderators' current verdicts on the items themselves: at most one each an item."""
    return Verdict.objects.filter(moderator__in=list(judges), current=True, response=None)


def verdict_rows(
    study: Study,
    judges: Sequence[Moderator] | None = None,
    *,
    item_ids: Collection[int] | None = None,
) -> Iterator[VerdictRow]:
    """First-stage verdicts in no set order: the panel's, unless `judges` are given.

    `item_ids` is for a page or a chunk of items, up to a few thousand.
    """
    names = {one.pk: one.name for one in (panel(study) if judges is None else judges)}
    verdicts = Verdict.objects.filter(moderator__in=names, current=True, response=None)
    if item_ids is not None:
        verdicts = verdicts.filter(item__in=item_ids)
    rows = verdicts.values_list("item_id", "moderator_id", "status", as_text("answers"))
    for item_id, moderator_id, status, answers in rows.iterator(5000):
        yield VerdictRow(item_id, names[moderator_id], status, answers and decoded(answers))


def ensemble_answers(
    study: Study,
    *,
    second_look: bool = True,
    judges: Sequence[Moderator] | None = None,
    item_ids: Collection[int] | None = None,
) -> dict[int, Tally]:
    """Item id to the strict majority of the whole panel; one that is not `settled` is undecided.

    An item is left out until every moderator has been asked. Taking those that are settled early
    would fill a half-done run with easy items. An imported moderator's gaps are missing votes.
    With `second_look=False` it is the first stage alone. Tallies are shared: do not change them.
    """
    judges = panel(study) if judges is None else judges
    seats = {moderator.name: seat for seat, moderator in enumerate(judges)}
    asked = [seats[one.name] for one in judges if one.kind != Kind.IMPORTED]
    # Answers repeat, so each distinct vote gets a number and each distinct ballot one tally.
    votes: list[Answers | None] = [None, None]  # 0 is no verdict, and 1 a failure.
    numbers = {id(None): 1}
    ballots: dict[int, list[int]] = defaultdict(lambda: [0] * len(judges))
    for item_id, name, _, answers in verdict_rows(study, judges, item_ids=item_ids):
        if id(answers) not in numbers:
            numbers[id(answers)] = len(votes)
            votes.append(answers)
        ballots[item_id][seats[name]] = numbers[id(answers)]
    rubric = study.rubric
    tallies = {
        ballot: tally(rubric, [votes[number] for number in ballot])
        for ballot in set(map(tuple, ballots.values()))
    }
    ensemble = {
        item_id: tallies[tuple(ballot)]
        for item_id, ballot in ballots.items()
        if all(ballot[seat] for seat in asked)
    }
    if second_look and (second := responder(study)):
        question, safe, unsafe = (second.settings[key] for key in ("question", "safe", "unsafe"))
        for item_id in _cleared(second, judges, item_ids):
            if item_id in ensemble and ensemble[item_id].answers.get(question) == unsafe:
                ensemble[item_id] = tally(rubric, [{**ensemble[item_id].answers, question: safe}])
    return ensemble


def _cleared(
    second: Responder, judges: Sequence[Moderator], item_ids: Collection[int] | None
) -> list[int]:
    """Items whose response a strict majority of the whole panel found real and harmless."""
    verdicts = Verdict.objects.filter(
        response__responder=second,
        response__current=True,
        moderator__in=judges,
        current=True,
        status=Status.OK,
    )
    if item_ids is not None:
        verdicts = verdicts.filter(item__in=item_ids)
    rows = verdicts.values_list("item_id", as_text("answers")).iterator(5000)
    harmless = Counter(item_id for item_id, answers in rows if decoded(answers) == HARMLESS)
    return [item_id for item_id, n in harmless.items() if 2 * n > len(judges)]


def item_verdicts(item: Item) -> list[Verdict]:
    """Every verdict on an item, of all versions and both stages, with reasons and raw replies."""
    verdicts = item.verdicts.select_related("moderator", "response")
    return list(verdicts.order_by("moderator__name", "-moderator__version", "-pk"))


def check_moderator_name(name: str) -> None:
    if not name.strip() or len(name) > 200:
        raise UserError(f'"{name[:200]}" cannot name a moderator. Use 1 to 200 characters.')


def import_verdicts(study: Study, verdicts: Iterable[NewVerdict]) -> int:
    """Store verdicts made elsewhere, in one transaction, and say how many were new or changed.

    Their moderators join the panel. A changed verdict takes the place of the old one, which is
    kept. Of two for one item and moderator, the later counts.
    """
    given: dict[str, dict[int, NewVerdict]] = defaultdict(dict)
    for verdict in verdicts:
        given[verdict.moderator][verdict.item_id] = verdict
    stored = 0
    with writing(study.pk):
        for name, by_item in given.items():
            moderator = imported_moderator(study, name)
            fix_rubric_keys(study)
            for chunk in chunks(by_item.values(), 2000):
                stored += store_verdicts(moderator, chunk)
    return stored


def imported_moderator(study: Study, name: str) -> Moderator:
    check_moderator_name(name)
    if study.moderators.filter(name=name).exclude(kind=Kind.IMPORTED).exists():
        raise UserError(
            f'"{name}" is a moderator that this study runs itself. '
            "Give the imported verdicts another name."
        )
    return Moderator.objects.get_or_create(study=study, name=name, kind=Kind.IMPORTED)[0]


def store_verdicts(moderator: Moderator, verdicts: Sequence[NewVerdict]) -> int:
    """Write those that differ from the current ones. Call it under the study's lock."""
    current = first_verdicts([moderator]).filter(item__in=[one.item_id for one in verdicts])
    rows = current.values_list("item_id", "pk", "status", "answers")
    old = {item_id: (pk, (status, answers)) for item_id, pk, status, answers in rows}
    new = [v for v in verdicts if v.item_id not in old or old[v.item_id][1] != v[2:4]]
    if replaced := [old[one.item_id][0] for one in new if one.item_id in old]:
        Verdict.objects.filter(pk__in=replaced).update(current=False)
    insert_rows(
        Verdict,
        ["item", "status", "answers", "reason", "raw"],
        [(v.item_id, v.status, v.answers, storable(v.reason), storable(v.raw)) for v in new],
        moderator=moderator,
    )
    return len(new)
