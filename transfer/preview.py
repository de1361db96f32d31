"""What importing an upload would do, found by a dry run on its first rows."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from annotate.questions.matching import UnknownAnswers
from common.errors import UserError
from readers.conversations import turns_in
from readers.file_choices import FileChoices
from readers.layout import Layout, NewItem
from readers.source import WhichSheet
from readers.table import Table, text_in
from transfer.background import IMPORTERS
from transfer.guessing import guess_items, guess_labels
from transfer.models import Upload
from transfer.summary import Summary
from transfer.uploads import open_upload

SHOWN = 5


@dataclass
class Preview:
    choices: FileChoices  # With the guesses filled in.
    format: str = ""
    layout: str = ""
    sheets: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # Each with a few of its values.
    conversations: bool = False
    items: list[NewItem] = field(default_factory=list)
    partial: bool = False  # The file goes on beyond what was checked.
    summary: Summary | None = None
    problem: str = ""
    unmatched: dict[str, int] = field(default_factory=dict)


def preview_upload(upload: Upload, *, what: str, choices: FileChoices) -> Preview:
    """Columns are guessed unless `choices` names some that the file has."""
    preview = Preview(choices)
    try:
        with open_upload(upload, choices.without_columns(), quick=True) as table:
            _describe(preview, table, upload, what)
        with open_upload(upload, preview.choices, quick=True) as table:
            if what == "items":
                with suppress(UserError):  # The dry run reports it.
                    preview.items.extend(islice(Layout(table).items(), SHOWN))
            preview.summary = IMPORTERS[what](upload.study, table, dry_run=True)
            preview.unmatched = preview.summary.unmatched
    except UserError as error:
        preview.problem = str(error)
        if isinstance(error, WhichSheet):
            preview.sheets = error.sheets
        if isinstance(error, UnknownAnswers):
            preview.unmatched = error.commonest
    return preview


def _describe(preview: Preview, table: Table, upload: Upload, what: str) -> None:
    preview.sheets, preview.layout = table.source.sheets, table.layout
    rows = []
    with suppress(UserError):  # The dry run reports it, and the rows before it are worth showing.
        for row in table.rows():
            rows.append(row)
    preview.format, preview.partial = table.source.format, table.partial
    for name in table.columns:
        values = dict.fromkeys(text_in(row.cells.get(name)).strip()[:60] for row in rows[:200])
        preview.columns[name] = list(islice(filter(None, values), 4))
    named = preview.choices.named_columns
    if not (named or preview.choices.no_id) or not (table.layout or all(map(table.find, named))):
        guess = (
            guess_items(table, rows) if what == "items" else guess_labels(upload.study, table, rows)
        )
        preview.choices = guess
    elif not (preview.choices.id or preview.choices.prompt):
        layout = Layout(table)
        response = preview.choices.response or layout.response or ""
        preview.choices = replace(preview.choices, prompt=layout.prompt or "", response=response)
    first = rows[0].cells.get(preview.choices.prompt) if rows else None
    preview.conversations = bool(turns_in(first, parse_text=True))
