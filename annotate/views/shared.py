"""What pages share: their forms' choices and errors, and long lists."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest

from common.errors import UserError


@contextmanager
def errors_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal on the form, with what was typed still in it."""
    try:
        yield
    except UserError as error:
        form.add_error(None, str(error))


def offer(form: BaseForm, name: str, choices: Iterable[Any], *, blank: str = "") -> None:
    """Set a field's choices, each a (value, label) or a text. `blank` labels an empty first one."""
    pairs = [(one, one) if isinstance(one, str) else one for one in choices]
    form.fields[name].choices = [("", blank), *pairs] if blank else pairs  # type: ignore[attr-defined]


def page_of(request: HttpRequest, rows: Any, size: int = 50) -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get("page"))
