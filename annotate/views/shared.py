"""What pages share: their forms' choices and errors, and long lists."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict
from django.utils.html import format_html

from common.errors import Conflict, UserError


@contextmanager
def errors_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal on the form, with what was typed still in it."""
    try:
        yield
    except UserError as error:
        form.add_error(None, str(error))
        if isinstance(error, Conflict) and isinstance(form, MergingForm):
            form.accept_theirs_as_seen()


class MergingForm(BaseForm):
    """Sends back what it showed, so that a save changes only what this person has edited."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        try:
            self.seen: dict[str, Any] = dict(
                json.loads(self.data.get(self.add_prefix("seen"), "{}"))
            )
        except (ValueError, TypeError) as error:
            raise UserError("This form is out of date. Reload it and try again.") from error

    @cached_property
    def stored(self) -> dict[str, Any]:
        return {name: self.initial.get(name) for name in self.fields}

    @property
    def edits(self) -> dict[str, Any]:
        before = self.stored | self.seen
        edited = [
            name
            for name, field in self.fields.items()
            if field.has_changed(_one_newline(before[name]), _one_newline(self[name].data))
        ]
        return {name: _one_newline(self.cleaned_data[name]) for name in edited}

    def accept_theirs_as_seen(self) -> None:
        """The page now shows both values, so saving once more may replace theirs."""
        self.seen |= {name: self.stored[name] for name in self.edits}
        self.add_error(None, "Save again to replace theirs, or reload the page to keep it.")

    def seen_field(self) -> str:
        seen = json.dumps(self.stored | self.seen)
        return format_html(
            '<input type="hidden" name="{}" value="{}">', self.add_prefix("seen"), seen
        )


def _one_newline(value: Any) -> Any:
    """Browsers send a text's line ends as CR LF."""
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def number_in(given: QueryDict, name: str) -> int | None:
    text = given.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


def offer(form: BaseForm, name: str, choices: Iterable[Any], *, blank: str = "") -> None:
    """Set a field's choices, each a (value, label) or a text. `blank` labels an empty first one."""
    pairs = [(one, one) if isinstance(one, str) else one for one in choices]
    form.fields[name].choices = [("", blank), *pairs] if blank else pairs  # type: ignore[attr-defined]


def page_of(request: HttpRequest, rows: Any, size: int = 50) -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get("page"))
