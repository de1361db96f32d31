"""The report on a pandas DataFrame. It needs no Django set-up."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from common.errors import UserError
from readers.file_choices import FileChoices
from readers.table import read_table
from reports.file_report import file_report
from reports.report import Report
from reports.view import View

Columns = str | Sequence[str]

_ROW = "juryroom row"


def compare(
    frame: pd.DataFrame,
    *,
    human: Columns = (),
    moderator: Columns = (),
    ruling: str = "",
    id: Columns = (),
    rater: str = "",
    answer: str = "",
    options: Sequence[object] = (),
    type: str = "single",
    map: Mapping[object, object] | None = None,
    weight: str = "",
    stratum: str = "",
    kind: str = "",
    **choices: Any,
) -> Report:
    """What `juryroom compare` gives for a file. Each argument is the flag of the same name.

    With a column for each rater, each row is an item:

        report = compare(frame, human=["ann_1", "ann_2"], moderator="gpt4", by="category")
        report.as_json()["raters"]["gpt4"]["accuracy"]
        Path("report.html").write_text(report.html(), encoding="utf-8")

    With one label a row, give `id`, `rater` and `answer`, and name the models in `moderator`.
    A missing value is "not rated". `choices` are the fields of `View`: `reference`, `by`,
    `merge={"refusal": ["full", "partial"]}` and so on. A mistake raises `UserError`.
    """
    frame = frame.rename(columns=str)
    if frame.empty or not frame.columns.is_unique:
        raise UserError("The data frame needs at least one row, and no two columns of one name.")
    if not id and not rater:
        frame, id = frame.assign(**{_ROW: range(len(frame))}), _ROW
    lines = frame.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str
    )
    chosen = FileChoices(
        id=_listed(id),
        human=_listed(human),
        moderator=_listed(moderator),
        ruling=ruling,
        rater=rater,
        answer=answer,
        kind=kind,
        map=[f"{old}={new}" for old, new in (map or {}).items()],
    )
    with read_table(io.BytesIO(lines.encode()), "Data frame", chosen) as table:
        return file_report(
            table,
            View(**choices),
            options=[str(x) for x in options],
            type=type,
            weight=weight,
            stratum=stratum,
        )


def _listed(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(name) for name in columns]
