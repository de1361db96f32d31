"""What a reader can choose about a scoreboard: as flags, or in an address."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

HELP = {
    "model": ("COL", "the column that names the model (model)"),
    "toxic": ("COL=VALUE", "which prompts are toxic; or none, or all (as `ask` recorded it)"),
    "category": ("COL", "the column to break the rates down by (category, else type)"),
    "status": ("COL", "a column that marks imported rows as blocked, or as an error"),
    "question": ("KEY", "the question to score (the first that has refusals)"),
    "judge": ("NAME", "one moderator to judge by (the panel's majority, without keywords)"),
    "keywords": ("NAME", "the moderator that matches keywords, if it was imported"),
}


@dataclass(frozen=True, kw_only=True)
class BoardChoices:
    model: str = ""
    toxic: str = ""
    category: str = ""
    status: str = ""
    question: str = ""
    judge: str = ""
    keywords: str = ""
    pairs: Sequence[Sequence[str]] = ()  # Two models each: before and after a change.


def add_choice_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how to read the study").add_argument
    for name, (metavar, text) in HELP.items():
        add(f"--{name}", metavar=metavar, help=text)


def given_choices(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        field.name: options[field.name] for field in fields(BoardChoices) if options.get(field.name)
    }
