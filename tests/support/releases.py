"""Making releases, and forging them."""

import hashlib
import json

from annotate.items import NewItem
from annotate.queue.labels import skip_item, submit_label
from annotate.queue.serving import Offer, next_item
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import freeze
from tests.support.build import give_labels, make_study


def labelled_study(items=6, slug="pilot", **fields):
    """Every item is safe, by the one label of "a". `items` may be a list of prompts."""
    if not isinstance(items, int):
        items = [NewItem(str(n), i) if isinstance(i, str) else i for n, i in enumerate(items, 1)]
    study = make_study(slug, items=items, k=1, **fields)
    for key in study.items().values_list("key", flat=True):
        give_labels(study, key, study.rubric.question().keys[0])
    return study


def export(study, folder, training=None, **options):
    write_folder(freeze(study, Options(**options), by=None, training=training), folder)
    return folder


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def fates(folder):
    return {i["id"]: i["split"] or i["left_out"] for i in lines(folder / "audit/items.jsonl")}


def forge(folder, name, change):
    """Edit a file's text, and mend its checksum as a forger would."""
    path = folder / name
    before = path.read_bytes().decode()
    after = change(before).encode()
    assert after != before.encode()
    path.write_bytes(after)
    if name != "manifest.json":
        mend_checksums(folder)


def mend_checksums(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    for name in manifest["files"]:
        data = (folder / name).read_bytes()
        manifest["files"][name] = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def audit_as(member, *answers):
    """Answer the next items; None skips one. Gives each assignment's id and item."""
    offers = []
    for answer in answers:
        offers.append(offer := next_item(member))
        assert isinstance(offer, Offer), offer
        if answer is None:
            skip_item(member, offer.assignment_id, reason="Too hard")
        else:
            submit_label(member, offer.assignment_id, answers={"safety": answer})
    return offers


def load_dataset(folder, *config):
    import datasets

    datasets.config.HF_HUB_OFFLINE = True
    return datasets.load_dataset(str(folder), *config, cache_dir=str(folder.parent / "hf-cache"))
