"""A document as text for the terminal, without its folded parts."""

import io
import shutil
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from common.text import printable
from reports.document.blocks import Block, Cell, Document, Figure, Group, Table

MOST_ROWS = 50


def as_text(document: Document) -> str:
    """Without the warnings, which belong on standard error."""
    text = io.StringIO()
    width = shutil.get_terminal_size((120, 0)).columns
    console = Console(file=text, width=max(width, 40), markup=False, emoji=False, highlight=False)
    console.print(printable(f"{document.title}\n{document.subtitle}\n"))
    findings = Grid.grid(padding=(0, 1))
    for finding in document.findings:
        findings.add_row("•", Text(printable(str(finding))))
    console.print(findings)
    if document.conditions:
        console.print(f"\n{printable(document.conditions)}")
    for section in document.sections:
        console.print(f"\n{printable(section.title)}\n{'=' * len(section.title)}")
        _blocks(console, section.blocks)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _blocks(console: Console, blocks: Sequence[Block]) -> None:
    for block in blocks:
        if isinstance(block, str):
            console.print(f"\n{printable(block)}")
        elif not isinstance(block, Group):
            _table(console, block.table())
        elif not block.folded:
            _blocks(console, block.blocks)


def _table(console: Console, table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for name, right in zip(table.columns, table.numeric, strict=True):
        grid.add_column(
            Text(printable(name)), justify="right" if right else "left", overflow="fold"
        )
    stacked = sum(isinstance(cell, Figure) for row in table.rows[:1] for cell in row) > 2
    stacked |= len(table.columns) > 6
    for row in table.rows[:MOST_ROWS]:
        grid.add_row(*(Text(printable(_cell(cell, stacked))) for cell in row))
    console.print(f"\n{printable(table.title)}")
    if 7 * len(table.columns) > console.width:
        console.print("Too wide for this terminal: --html and --files have it.")
        return
    console.print(grid)
    if len(table.rows) > MOST_ROWS:
        console.print(f"{len(table.rows) - MOST_ROWS:,} more rows are in --html and --files.")
    for line in filter(None, [table.note, *(f"undefined, because {r}" for r in table.reasons())]):
        console.print(printable(line))


def _cell(cell: Cell, stacked: bool) -> str:
    if not isinstance(cell, Figure):
        return f"{cell:,}" if isinstance(cell, int) else cell
    if not cell.interval:
        return cell.value
    return f"{cell.value}\n{cell.interval.replace(' to ', '…')}" if stacked else str(cell)
