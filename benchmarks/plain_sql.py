"""What the helpers in common/sql.py save over the ORM, on a study of 20,000 items."""

import os
import time
from collections.abc import Callable

import django

from benchmarks.harness import populate, print_table, scratch_site

ROWS = 10_000


def compare() -> None:
    from django.db import transaction

    from annotate.models import Entry, Item, Study
    from common.sql import by_id, delete_rows, insert_rows, update_rows

    study = Study.objects.get()
    ids = list(study.item_set.values_list("pk", flat=True)[:ROWS])
    rows = [(10**6 + n, f"new-{n}", "Why?", {"topic": "music"}) for n in range(ROWS)]
    fields = ["number", "key", "prompt", "meta"]
    items = study.item_set.filter(number__lte=ROWS)

    def delete() -> None:
        delete_rows(Entry.objects.filter(item__in=items))
        delete_rows(items)

    def microseconds(work: Callable[[], object]) -> str:
        with transaction.atomic():
            began = time.perf_counter()
            work()
            took = time.perf_counter() - began
            transaction.set_rollback(True)
        return f"{took / ROWS * 1e6:,.0f}"

    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "read one row by its id": (
            lambda: [Item.objects.get(pk=pk) for pk in ids],
            lambda: [by_id(Item, pk) for pk in ids],
        ),
        "insert many": (
            lambda: Item.objects.bulk_create(
                Item(study=study, **dict(zip(fields, row, strict=True))) for row in rows
            ),
            lambda: insert_rows(Item, fields, rows, study=study),
        ),
        "update many": (
            lambda: Item.objects.bulk_update([Item(pk=pk, prompt="?") for pk in ids], ["prompt"]),
            lambda: update_rows(Item, ["prompt"], [("?", pk) for pk in ids]),
        ),
        "delete many": (items.delete, delete),
    }
    table = [[name, *map(microseconds, pair)] for name, pair in pairs.items()]
    print_table(["µs a row", "ORM", "plain SQL"], table)


if __name__ == "__main__":
    with scratch_site() as site:
        populate(site, "bench", 2 * ROWS, labelled=0, moderators=0)
        os.environ.update(site.env)
        django.setup()
        compare()
