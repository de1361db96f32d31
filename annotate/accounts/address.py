"""The address at which people reach this site, for links that leave it."""

from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest

DEFAULT = "http://127.0.0.1:8000"


def absolute(path: str, request: HttpRequest | None = None) -> str:
    """JURYROOM_URL, else the request's own host, else wherever `serve` last listened."""
    if settings.SITE_URL:
        return f"{settings.SITE_URL}{path}"
    if request:
        return f"{request.scheme}://{request.get_host()}{path}"
    with suppress(OSError):
        return f"{(settings.DATA_DIR / 'address').read_text()}{path}"
    return f"{DEFAULT}{path}"


def remember(address: str) -> None:
    with suppress(OSError):  # A deployed site's folder may be read-only; it has JURYROOM_URL.
        settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
        (settings.DATA_DIR / "address").write_text(address)
