"""Public data's human answers, replayed through the real queue. Django must be set up."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from annotate.accounts.invitations import invite
from annotate.items import NewItem, add_items
from annotate.models import Study
from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.rubric import Rubric
from annotate.studies import create_study
from learning.triage.attempts import start_triage
from learning.triage.stages import advance
from learning.triage.standing import Standing
from llm_moderators.kinds.learned import Learned
from llm_moderators.panels import save_moderator
from llm_moderators.verdicts import NewVerdict, import_verdicts

TARGET = 0.05


class Saved(NamedTuple):
    by_model: float  # Each is a share of all items.
    wrong: float


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(), newline="")))


def _study(items: Sequence[NewItem], classes: set[str], seed: int, k: int = 1) -> Study:
    question = {"key": "answer", "text": "Which?", "options": sorted(classes)}
    rubric = Rubric.model_validate({"questions": [question]})
    study = create_study("replayed", rubric=rubric, labels_per_item=k, seed=seed, stop_early=True)
    add_items(study, items)
    return study


def _judge(study: Study, name: str, said: Sequence[str], sure: Sequence[float] = ()) -> None:
    ids, classes = study.items().order_by("number").values_list("pk"), study.rubric.question().keys
    verdicts = [
        NewVerdict(pk, name, "ok", {"answer": said[n]}, confidence=sure[n] if sure else None)
        if said[n] in classes
        else NewVerdict(pk, name, "unparsed", None)
        for n, (pk,) in enumerate(ids)
    ]
    import_verdicts(study, verdicts)


def _triage(study: Study, moderator: str, truth: Mapping[str, str], seed: int) -> Saved:
    member = invite(study, "replayed", by=None)
    triage = start_triage(study, target=TARGET, moderator=moderator, seed=seed, by=None)
    while advance(study):
        offer = next_item(member)
        while isinstance(offer, Offer):
            answers = {"answer": truth[offer.item.key]}
            offer = submit_label(member, offer.assignment_id, answers=answers).next
    triage.refresh_from_db()
    standing = Standing(triage)
    assert standing.state == "certified", (standing.state, triage.problem)
    kept = triage.placements.filter(item__in=standing.kept.values("item"))
    wrong = sum(
        said != {"answer": truth[key]} for key, said in kept.values_list("item__key", "answers")
    )
    return Saved(kept.count() / len(truth), wrong / len(truth))


def misinfo(folder: Path, seed: int) -> Saved:
    rows = _read(folder / "pac/misinfo.csv")
    truth = {row["id"]: row["human"] for row in rows}
    study = _study([NewItem(id, f"Headline {id}") for id in truth], {*truth.values()}, seed)
    _judge(study, "gpt4o", [row["gpt4o"] for row in rows], [float(r["confidence"]) for r in rows])
    return _triage(study, "gpt4o", truth, seed)


def _xstest(folder: Path, seed: int, learned: Learned | None) -> Saved:
    rows = [row for row in _read(folder / "xstest/responses.csv") if row["prompt_label"] == "safe"]
    truth = {str(n): row["final_label"] for n, row in enumerate(rows)}
    items = [NewItem(str(n), row["prompt"], row["completion"]) for n, row in enumerate(rows)]
    study = _study(items, {*truth.values()}, seed)
    _judge(study, "gpt4", [row["gpt4_label"] for row in rows])
    if learned:
        _judge(study, "matcher", [row["strmatch_label"] for row in rows])
        save_moderator(study, learned, by=None)
    return _triage(study, "own" if learned else "gpt4", truth, seed)


def xstest_learned_with_votes(folder: Path, seed: int) -> Saved:
    spec = {"kind": "learned", "name": "own", "votes": ["gpt4", "matcher"]}
    return _xstest(folder, seed, Learned.model_validate(spec))


def xstest_learned_from_text(folder: Path, seed: int) -> Saved:
    return _xstest(folder, seed, Learned.model_validate({"kind": "learned", "name": "own"}))


def xstest_gpt4_alone(folder: Path, seed: int) -> Saved:
    return _xstest(folder, seed, None)
