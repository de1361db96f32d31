"""Importing a file's items."""

from annotate.items import add_items
from annotate.models import Member, Study
from common.errors import UserError
from common.text import counted
from readers.layout import Layout
from readers.table import Table
from transfer.summary import ImportCounts, Summary


def import_items(
    study: Study, table: Table, *, by: Member | None = None, dry_run: bool = False
) -> Summary:
    """Add the file's new items: all of them, or on any error none."""
    added = add_items(study, Layout(table).items(), by=by, origin=table.name, dry_run=dry_run)
    if not added.added + added.already_there:
        raise UserError(f"{table.name} has no items below its header: {table.column_list}.")
    summary = Summary(
        table.name,
        table.source.format,
        dry_run,
        rows=table.rows_read,
        ignored=table.ignored + added.repeated,
        tallies={"item": ImportCounts(added.added, already_there=added.already_there)},
        notices=table.notices,
    )
    if added.repeated:
        summary.notices.append(
            f"Rows with the id and text of an earlier row ignored: {added.repeated:,}."
        )
    if added.other_meta:
        summary.warnings.append(
            f"For {counted(added.other_meta, 'item')} already there, this file has other "
            "metadata. The study keeps what it had."
        )
    if table.layout:
        summary.notices.append("This file can hold labels too. Import them as a second step.")
    return summary
