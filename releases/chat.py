"""Chat-format training files, from the reference answers in a response study."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet

from adjudicate.validated import Validated, validated_answers
from annotate.models import Item, Member, Role, Study
from annotate.rubric import Rubric
from common.errors import UserError
from common.text import plain
from releases.choosing import digest
from releases.collecting import collect, labels_wanted
from releases.contents import Contents
from releases.format1.data_files import json_line
from releases.format1.evidence import ItemRecord, asked_in, write_text
from releases.format1.manifest import Chat, label_source
from releases.format1.wording import CHAT_REASONS
from releases.format2.mix import Mix

if TYPE_CHECKING:
    from releases.mixing import Mixer


def answer_studies(by: Member | None) -> QuerySet[Study]:
    """The studies whose answers this person may publish. The operator may publish any."""
    if by is None or (by.user and by.user.is_superuser):
        return Study.objects.all()
    own = Member.objects.filter(user=by.user_id, user__isnull=False, role=Role.RESEARCHER)
    return Study.objects.filter(pk__in=own.values("study"))


def reference_answers(source: Study, study: Study) -> QuerySet[Item]:
    return source.items().filter(lineage__prompts_from=study.slug).order_by("number")


def find_answer_study(study: Study, slug: str, *, by: Member | None) -> Study:
    if not (source := answer_studies(by).filter(slug=slug).first()):
        raise UserError(f'You are not a researcher of any study called "{slug}".')
    if not reference_answers(source, study).exists():
        raise UserError(
            f"{slug} has no reference answers to the prompts of {study.slug}. Draft some first."
        )
    return source


@dataclass
class ChatContents:
    source: Study
    contents: Contents
    records: dict[int, ItemRecord]
    validated: set[int]

    @property
    def summary(self) -> Chat:
        reasons = Counter(record.left_out for record in self.records.values())
        return Chat(
            study=self.source.slug,
            simulated=self.source.simulated,
            unanimous=self.source.unanimous,
            validated=len(self.validated),
            unreviewed=reasons[None] - len(self.validated),
            left_out={reason: reasons[reason] for reason in CHAT_REASONS if reasons[reason]},
        )

    @property
    def problem(self) -> str:
        summary = self.summary
        if summary.rows:
            return ""
        found = "; ".join(f"{n:,} {CHAT_REASONS[r]}" for r, n in summary.left_out.items())
        fix = " Limit the test split's size, to leave some prompts for training."
        return f"No reference answer is left ({found})." + fix * ("held_out" in summary.left_out)

    def write(self, folder: Path) -> None:
        (folder / "chat").mkdir()
        write_text(folder / "chat/train.jsonl", map(json_line, self._rows()))
        collect(self.source, self.records).write(folder / "audit/answers")
        write_text(folder / "audit/answers/lineage.jsonl", map(json_line, self._lineages()))

    def blend(self, mixer: "Mixer") -> Mix:
        contents = self.contents
        held = {one.pk for one in contents.candidates if one.split in ("test", "validation")}
        rows = contents.study.items().values_list("pk", "prompt", "turns").iterator(1000)
        held_out = [text for row in rows if row[0] in held for text in asked_in(*row[1:])]
        return mixer.blend([*self._rows()], held_out, contents.options)

    def _released(self) -> Iterator[Item]:
        items = reference_answers(self.source, self.contents.study).iterator(1000)
        return (item for item in items if self.records[item.pk].split)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for item in self._released():
            answer = item.response
            if self.contents.options.reasoning and (
                reasoning := (item.lineage or {}).get("reasoning")
            ):
                answer = f"<think>\n{reasoning}\n</think>\n\n{answer}"
            asked = item.turns or [{"role": "user", "content": item.prompt}]
            turns = [{"role": turn["role"], "content": turn["content"]} for turn in asked]
            source = label_source(
                validated=item.pk in self.validated, simulated=self.source.simulated, written=True
            )
            yield {  # With a "prompt" too, TRL would look for a "completion".
                "id": item.key,
                "messages": [*turns, {"role": "assistant", "content": answer}],
                "label_source": source,
            }

    def _lineages(self) -> Iterator[dict[str, Any]]:
        for item in self._released():
            lineage = {
                name: value for name, value in (item.lineage or {}).items() if name != "reasoning"
            }
            yield {"id": item.key, "lineage": lineage}


def select_chat(contents: Contents, *, by: Member | None) -> ChatContents | None:
    if not (slug := contents.options.answers_from):
        return None
    source = find_answer_study(contents.study, slug, by=by)
    items, chooser = reference_answers(source, contents.study), contents.chooser
    texts = items.values_list("prompt", "turns").iterator(1000)
    held_out = chooser.held_out_among({text for row in texts for text in asked_in(*row)})
    rejected = {
        plain(chooser.prompts[one.prompt])
        for one in contents.candidates
        if one.reason in ("not_kept", "conflict")
    }
    withdrawn = contents.study.item_set.filter(withdrawn=True).values_list("prompt", flat=True)
    if gone := {plain(prompt) for prompt in withdrawn}:
        rejected |= gone - {plain(prompt) for prompt in chooser.prompts}
    judged = {one.item_id: one for one in validated_answers(source)}
    wanted = labels_wanted(source)
    prompts: dict[str, int] = {}
    seen: set[bytes] = set()
    records = {}
    rows = items.values_list("pk", "key", "prompt", "turns", "response").iterator(1000)
    for pk, key, prompt, turns, response in rows:
        asked, answer = plain(prompt), plain(response or "")
        faults = {
            "empty": not answer,
            **_review(source.rubric, judged.get(pk)),
            "prompt_rejected": asked in rejected,
            "held_out": not held_out.isdisjoint(asked_in(prompt, turns)),
            "duplicate": (text := digest(asked, answer)) in seen,
        }
        if not (reason := next((name for name, found in faults.items() if found), None)):
            seen.add(text)
        number = prompts.setdefault(asked, len(prompts))
        records[pk] = ItemRecord(key, number, wanted[pk], None if reason else "train", reason, None)
    validated = {pk for pk, record in records.items() if record.split and pk in judged}
    return ChatContents(source, contents, records, validated)


def _review(rubric: Rubric, found: Validated | None) -> dict[str, bool]:
    if found is None:
        return {}
    rejected = found.complete and not rubric.keeps(found.answers)
    return {"rejected": rejected, "disputed": not found.complete}
