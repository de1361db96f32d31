"""HTML elements in which every string is escaped, unless it is `Markup` already."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

from markupsafe import Markup

from common.text import printable

Content = str | None | Iterable["Content"]


def _html(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if content is None or isinstance(content, str):
        return _escaped(content or "")
    return "".join(map(_html, content))


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return escape(printable(text))


def tag(name: str, *content: Content, **attributes: object) -> Markup:
    """`tag("p.small.muted", text, aria_label=…)`. An attribute that is None is left out."""
    name, *classes = name.split(".")
    opening = f'{name} class="{" ".join(classes)}"' if classes else name
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{_escaped(str(value))}"'
    return Markup(f"<{opening}>{_html(content)}</{name}>")
