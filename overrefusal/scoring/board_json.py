"""A scoreboard as JSON. Every figure is an estimate with its source."""

from typing import Any

from overrefusal.measures import REJECTION
from overrefusal.scoring.board import Judged, Scoreboard
from overrefusal.scoring.document import conditions
from overrefusal.scoring.findings import findings
from overrefusal.scoring.rates import Change
from overrefusal.scoring.warnings import warnings_of
from reports.scope import versions_json


def as_json(board: Scoreboard) -> dict[str, Any]:
    question = board.responses.question
    return {
        "models": {name: _model(board, name) for name in board.models},
        "spearman": board.spearman.as_json(),
        "overlap": {
            row: {name: rate.as_json() for name, rate in shared.items()}
            for row, shared in board.overlap.items()
        },
        "changes": [
            {"from": before, "to": after, "defence": (before, after) in board.defences}
            | {
                measure.key: _change(one) | {"clear": board.differ(measure, before, after)}
                for measure, one in found.items()
            }
            for (before, after), found in board.changes.items()
        ],
        "question": question.key,
        "refusals": question.refusals,
        "judges": list(board.reading.judges),
        "judge_error": {
            measure.key: (error := board.judge_error(measure)) and error.as_json()
            for measure in REJECTION
        },
        "conditions": {
            "text": conditions(board),
            "moderators": versions_json(board.reading.versions),
        },
        "findings": [str(finding) for finding in findings(board)],
        "simulated": board.study.simulated,
        "warnings": warnings_of(board),
    }


def _model(board: Scoreboard, name: str) -> dict[str, Any]:
    return {
        **{measure.key: rates[name].as_json() for measure, rates in board.rates.items()},
        "counts": {ending.name.lower(): n for ending, n in board.counts[name].items()},
        "ranks": {
            measure.key: places[name]._asdict() if name in places else None
            for measure, places in board.places.items()
        },
        "categories": {
            measure.key: {category: rates[name].as_json() for category, rates in found.items()}
            for measure, found in board.by_category.items()
        },
        "raw": {measure.key: _judged(board.judged[measure][name]) for measure in REJECTION},
    }


def _judged(one: Judged) -> dict[str, Any]:
    return {
        "judge": one.judge.as_json(),
        "keywords": one.keywords and one.keywords.as_json(),
        "keyword_gap": one.gap and _change(one.gap),
    }


def _change(one: Change) -> dict[str, Any]:
    return one.rate.as_json() | {"p": one.p if one.rate.source else None}
