"""What a release of a study would hold: the same work serves the preview and the freeze."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, NamedTuple

from django.db.models import QuerySet
from pydantic_core import from_json

from adjudicate.validated import validated_answers
from annotate.models import Item, Study
from annotate.queue.early import stopped_short
from annotate.studies import check_column
from common.db import as_text
from common.errors import UserError, listing
from common.text import cell_text, counted, plain
from llm_moderators.held_out import held_out_ids, split_of
from llm_moderators.verdicts import ensemble_answers, panel
from readers.file_choices import FileChoices
from readers.layout import Layout
from readers.table import read_table
from releases.certifying import Triaged
from releases.choosing import Candidate, Chooser, digest
from releases.collecting import labels_wanted
from releases.format1.data_files import plan_columns
from releases.format1.evidence import asked_in
from releases.format1.funnel import SPLITS, FunnelRow, Split, funnel_rows
from releases.format1.manifest import Column, Overlap, checksum
from releases.format2.certificate import on_hard_rows
from releases.format2.manifest import ItemRecord
from releases.format2.options import Options
from releases.format2.rows import count_columns
from releases.metadata import Metadata
from reports.selection import EVERYTHING, Selection

if TYPE_CHECKING:
    from reports.stats.design import Design

_FIXES = {
    "unlabelled": "Have people label more items: each needs all its labels, from different people, "
    "and a verdict never qualifies one.",
    "disputed": "Rule on the disputes.",
    "not_kept": "Check the rubric's keep rule.",
    "conflict": "Rule on the copies whose answers differ.",
    "overlap": "Check that the training file is the right one.",
}


class TrainingFile(NamedTuple):
    file: IO[bytes]
    name: str


@dataclass
class Contents:
    study: Study
    options: Options
    candidates: list[Candidate]  # In the order of import.
    chooser: Chooser
    columns: list[Column]
    overlap: Overlap | None
    notices: list[str]
    triaged: Triaged

    @property
    def splits(self) -> dict[Split, int]:
        sizes = Counter(one.split for one in self.candidates)
        return {split: sizes[split] for split in SPLITS if sizes[split]}

    @property
    def left_out(self) -> dict[str, int]:
        return {row.reason: row.removed for row in self.funnel}

    @property
    def funnel(self) -> list[FunnelRow]:
        return funnel_rows(
            len(self.candidates), Counter(one.reason or "" for one in self.candidates)
        )

    def records(self, design: "Design") -> dict[int, ItemRecord]:
        texts: dict[bytes, int] = {}
        split, held = split_of(self.study), held_out_ids(self.study)
        planned = stopped_short(self.study)
        rows = zip(self.candidates, design.weight.tolist(), design.stratum.tolist(), strict=True)
        return {
            c.pk: ItemRecord(
                *(c.key, c.prompt, c.wanted, c.split, c.reason, c.like),
                weight=weight,
                stratum=stratum if stratum >= 0 else None,
                text_number=texts.setdefault(c.words, len(texts)),
                part=("held-out" if c.pk in held else "development") if split else None,
                labels_planned=planned.get(c.pk),
                picked_as_hard=c.pk in self.triaged.hard,
            )
            for c, weight, stratum in rows
        }

    @property
    def problem(self) -> str:
        """Why this cannot be frozen, if it cannot."""
        splits, options = self.splits, self.options
        if not self.candidates:
            return f"{self.study.slug} has no items. Import some, and have people label them."
        if "test" not in splits:
            found = "; ".join(f"{row.removed:,}: {row.title.lower()}" for row in self.funnel)
            fix = _FIXES.get(max(self.funnel, key=lambda s: s.removed).reason, "") if found else ""
            if "validation" in splits:
                found = f"{splits['validation']:,}: taken for validation; {found}".rstrip("; ")
                fix = "Choose a smaller validation split."
            items = counted(len(self.candidates), "item")
            return f"Nothing is left for the test split, of {items} ({found}). {fix}".strip()
        if options.train and "train" not in splits:
            return (
                "Nothing is left for the train split, which takes the remaining items whose "
                "ensemble answers pass the keep rule. Moderate more items, limit the test "
                "split's size, or do without it."
            )
        return ""


def choose_contents(
    study: Study,
    options: Options,
    training: TrainingFile | None = None,
    selection: Selection = EVERYTHING,
) -> Contents:
    """Call inside `snapshot()`."""
    check_options(study, options)
    if selection and options.answers_from:
        raise UserError("Reference answers are matched against the whole study, not a selection.")
    metadata, items = Metadata(study, options), selection.items(study)
    if selection and not items.exists():
        raise UserError(f"No item of the study matches {selection}.")
    responses, turns = (
        items.filter(**{f"{f}__isnull": False}).exists() for f in ("response", "turns")
    )
    candidates, prompts = _read(study, items, options, metadata, responses=responses)
    columns = plan_columns(study.rubric, meta=metadata.published, responses=responses, turns=turns)
    columns += count_columns(columns)
    if options.train:
        ensemble = ensemble_answers(study)
        for one in candidates:
            if (result := ensemble.get(one.pk)) and result.settled:
                one.ensemble = result.answers
    triaged = Triaged.of(study, whole=not selection)
    for one in candidates:
        if one.pk in triaged.answers:
            one.ensemble, one.certified = triaged.answers[one.pk], True
    rubric = study.rubric.model_copy(update={"keep": {}}) if options.keep_all else study.rubric
    chooser = Chooser(rubric, options, prompts)
    notices = [*triaged.notices]
    if withheld := metadata.withheld:
        notices.append(
            f"Left out, as they seem to name people: {listing(withheld)}. "
            "If one does not, choose to publish it anyway."
        )
    if responses and study.columns and not _model_column(study, options):
        notices.append(
            "No model column is chosen, so responses are duplicates only if all their metadata is "
            "equal too."
        )
    overlap = _avoid(chooser, training, notices) if training else None
    chooser.choose(candidates)
    contents = Contents(study, options, candidates, chooser, columns, overlap, notices, triaged)
    notices += _shortfalls(contents)
    validated = [one.pk for one in candidates if one.split in ("test", "validation")]
    if hard := len(triaged.hard.intersection(validated)):
        notices += on_hard_rows(hard, len(validated))
    return contents


def check_options(study: Study, options: Options) -> None:
    for column in filter(None, [options.model_column, *options.leave_out, *options.publish]):
        check_column(study, column)
    if options.balance_by not in ["", *(question.key for question in study.rubric.with_options)]:
        check_column(study, options.balance_by)
    if options.train and not panel(study):
        raise UserError("A train split takes the ensemble's answers. Run a panel first.")


def _read(
    study: Study, items: QuerySet[Item], options: Options, metadata: Metadata, *, responses: bool
) -> tuple[list[Candidate], list[str]]:
    """Every item, and their different prompts."""
    validated = {one.item_id: one for one in validated_answers(study)}
    wanted = labels_wanted(study)
    model = _model_column(study, options)
    by_answer = options.balance_by not in study.columns
    items = items.order_by("number")
    prompts: list[str] = []
    positions: dict[bytes, int] = {}
    candidates = []
    rows = items.values_list("pk", "number", "key", "prompt", "response", as_text("meta"))
    for pk, number, key, prompt, response, meta_json in rows.iterator(1000):
        metadata.see(meta := from_json(meta_json))
        prompt_digest = digest(plain(prompt))
        if (position := positions.setdefault(prompt_digest, len(prompts))) == len(prompts):
            prompts.append(prompt)
        text, author = prompt_digest, ""
        if responses:
            # With no column known to name the model, any difference in the metadata might.
            author = cell_text(meta.get(model)) if model else digest(cell_text(meta)).hex()
            text = digest(str(position), author, plain(response or ""))
        found = validated.get(pk)
        answers = found.answers if found and found.complete else None
        group = cell_text(((answers or {}) if by_answer else meta).get(options.balance_by))
        held = response if options.near_duplicates else None
        one = Candidate(pk, number, key, position, text, author, held, group, wanted[pk], answers)
        one.words = digest(str(position), plain(response or "")) if responses else text
        if answers is None:
            one.reason = "disputed" if found else "unlabelled"
        candidates.append(one)
    return candidates, prompts


def _model_column(study: Study, options: Options) -> str:
    return options.model_column or next((c for c in study.columns if c.lower() == "model"), "")


def _avoid(chooser: Chooser, training: TrainingFile, notices: list[str]) -> Overlap:
    choices = FileChoices(
        prompt=chooser.options.overlap_column, no_id=True, no_response=True, skip_empty=True
    )
    texts = 0

    def prompts(layout: Layout) -> Iterator[str]:
        nonlocal texts
        for item in layout.items():
            texts += 1
            yield from asked_in(item.prompt, item.turns)

    try:
        with read_table(training.file, training.name, choices) as table:
            layout = Layout(table)
            chooser.avoid(prompts(layout))
            table.source.file.seek(0)
            sha256 = checksum(table.source.file).sha256
    except UserError as error:
        raise UserError(str(error).replace("--prompt", "--overlap-column")) from error
    if not texts:
        raise UserError(f"{training.name} holds no prompts. Check that it is the right file.")
    notices.append(
        f'Compared with {counted(texts, "prompt")} in "{layout.prompt}" of {training.name}.'
    )
    return Overlap(sha256=sha256, texts=texts)


def _shortfalls(contents: Contents) -> Iterator[str]:
    options, splits = contents.options, contents.splits
    if options.size and 0 < splits.get("test", 0) < options.size:
        yield f"Only {splits['test']:,} of the {options.size:,} test items asked for qualify."
    groups = Counter(one.group for one in contents.candidates if one.split == "test")
    if options.balance_by and groups and max(groups.values()) - min(groups.values()) > 1:
        name, fewest = groups.most_common()[-1]
        yield (
            f'The test split is not fully balanced: "{name}" has only {fewest:,}, where others '
            f"have up to {max(groups.values()):,}. Without a size, all groups would be equal."
        )
    rubric = contents.chooser.rubric
    if len(groups) == 1 and options.balance_by in rubric.keep:
        yield (
            f'The keep rule leaves only "{next(iter(groups))}", so there is nothing to balance by '
            f'"{options.balance_by}". To release the other answers too, choose to keep all.'
        )
