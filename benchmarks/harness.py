"""What the benchmarks share: a scratch site, large simulated studies, and CPU and memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import tomli_w

from benchmarks import metered
from tests.support.site import JURYROOM, Process, Site, drop_database, new_database


class Cost(NamedTuple):
    cpu: float  # Seconds.
    wall: float
    megabytes: float  # The peak.


@contextmanager
def scratch_site() -> Iterator[Site]:
    """On SQLite, or in a new database of the server at JURYROOM_TEST_DATABASE_URL."""
    server = os.environ.get("JURYROOM_TEST_DATABASE_URL", "")
    url = server and new_database(server)
    with tempfile.TemporaryDirectory(prefix="juryroom-bench-") as folder:
        site = Site(Path(folder), url)
        try:
            site.run("migrate")
            yield site
        finally:
            site.close()
            if url:
                drop_database(server, url)


def _set_up(folder: str) -> None:
    os.environ |= {"JURYROOM_DATA_DIR": tempfile.mkdtemp(dir=folder)}
    os.environ |= {"DJANGO_SETTINGS_MODULE": "juryroom.settings", "DATABASE_URL": ""}
    import django
    from django.core.management import call_command

    django.setup()
    call_command("migrate", verbosity=0)


@contextmanager
def django_pool() -> Iterator[ProcessPoolExecutor]:
    """A process for each core, with Django set up on an empty database of its own."""
    with (
        tempfile.TemporaryDirectory(prefix="juryroom-bench-") as folder,
        ProcessPoolExecutor(initializer=_set_up, initargs=(folder,)) as pool,
    ):
        yield pool


def populate(
    site: Site,
    study: str,
    items: int,
    *,
    labelled: int | None = None,
    moderators: int = 3,
    classes: int = 2,
) -> None:
    """A study whose first `labelled` items (by default all) have three simulated labels."""
    numbers = [items, items if labelled is None else labelled, moderators, classes]
    command = [sys.executable, "-m", "benchmarks.simulated_study", study, *map(str, numbers)]
    subprocess.run(command, env=site.env, check=True)


def panel_file(site: Site, url: str, *, in_flight: int) -> Path:
    """Three chat moderators at one endpoint."""
    moderators = [{"model": name, "base_url": url, "concurrency": in_flight} for name in "abc"]
    path = site.folder / "panel.toml"
    path.write_text(tomli_w.dumps({"moderators": moderators}))
    return path


def measure(site: Site, *arguments: object) -> Cost:
    """Run a command to its end, start-up included."""
    command = [sys.executable, metered.__file__, *JURYROOM, *map(str, arguments)]
    with (site.folder / "log").open("ab") as log:
        done = subprocess.run(
            command, env=site.env, cwd=site.folder, stdout=subprocess.PIPE, stderr=log
        )
    if done.returncode:
        raise RuntimeError(site.log[-2000:])
    return Cost(*map(float, done.stdout.split()))


def cpu_seconds(process: Process) -> float:
    """Used so far by a running process and all that it started."""
    parent, total = psutil.Process(process.pid), 0.0
    for one in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(one.cpu_times()[:4])
    return total


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, ready for docs/performance.md."""
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
