"""What a release takes from its study's triages."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from django.db.models import F

from annotate.models import Draw, Study
from annotate.questions.base import Answers
from common.db import as_text
from common.errors import UserError
from common.text import decoded
from learning.models import Triage
from learning.triage.standing import UNDER_WAY, Standing
from releases.format1.data_files import json_line
from releases.format1.evidence import Evidence, write_text
from releases.format2 import certificate
from releases.format2.certificate import PLACEMENTS, Attempt, Placed


@dataclass
class Triaged:
    attempts: list[Attempt] = field(default_factory=list)
    certified: Triage | None = None
    answers: dict[int, Answers] = field(default_factory=dict)  # The model's, by item id.
    hard: set[int] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study, *, whole: bool) -> Self:
        """Call inside `snapshot()`. Only a release of the `whole` study can prove a certificate."""
        found = cls()
        for triage in study.triages.order_by("number"):
            standing = Standing(triage)
            state: Any = "unfinished" if standing.state in UNDER_WAY else standing.state
            design = {
                name: getattr(triage, name)
                for name in ("number", "target", "seed", "labels_per_item")
            }
            judges = triage.judges or triage.moderator or "the panel"
            found.attempts.append(Attempt(**design, judges=judges, state=state))
            if state == "certified" and whole:
                kept = triage.placements.filter(item__in=standing.kept.values("item"))
                rows = kept.values_list("item", as_text("answers")).iterator(5000)
                found.certified, found.answers = triage, {pk: decoded(text) for pk, text in rows}
            elif state in ("certified", "unfinished", "void"):
                why = (
                    "covers the whole study, not a selection"
                    if state == "certified"
                    else f"is {state}"
                )
                found.notices.append(f"This has no certificate: triage {triage.number} {why}.")
        if found.attempts:
            rounds = study.rounds.filter(design__stage__in=["unsure", "rest"])
            found.hard = set(
                Draw.objects.filter(round__in=[*rounds]).values_list("item", flat=True)
            )
        return found

    def prove(self, evidence: Evidence, *, simulated: bool) -> tuple[dict[str, Any], list[Placed]]:
        """Put the certified answers into the evidence, and give the manifest's fields and lines."""
        if not (triage := self.certified):
            return {"triages": self.attempts}, []
        placements = triage.placements.order_by(F("place").asc(nulls_last=True), "item__number")
        fields = ("key", "item__key", "place", "answers", "sureness", "sampled")
        lines = [
            Placed(
                id=id,
                open=place is not None,
                answers=answers,
                sureness=sure,
                sampled=sampled,
                replaced=id != now,
            )
            for id, now, place, answers, sure, sampled in placements.values_list(*fields).iterator(
                5000
            )
        ]
        found, evidence.certified = certificate.derive(
            self.attempts[triage.number - 1], lines, evidence
        )
        if (len(evidence.certified), found.most_wrong) != (len(self.answers), triage.most_wrong):
            raise UserError(
                f"The certificate of triage {triage.number} no longer follows from this study's "
                "items and labels. Start another triage, with another seed."
            )
        evidence.certified_source = certificate.certified_source(found, simulated=simulated)
        rows_held = certificate.certified_rows(evidence)
        return {"triages": self.attempts, "certificate": found, "certified_rows": rows_held}, lines


def write_placements(folder: Path, lines: list[Placed]) -> None:
    if lines:
        write_text(folder / PLACEMENTS, (json_line(dict(line)) for line in lines))
