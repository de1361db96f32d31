import errno
import hashlib
import shutil
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from adjudicate.rulings import rule
from annotate.items import NewItem, add_items
from annotate.people import managing
from annotate.studies import set_state
from common.errors import UserError
from releases import freezing
from releases.archive import open_archive, release_rows, write_folder
from releases.changes import compare
from releases.format2.options import Options
from releases.freezing import freeze
from releases.verify import verify_release
from tests.support.build import give_labels, person
from tests.support.releases import labelled_study

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return labelled_study(4)


@pytest.fixture
def release(study):
    return freeze(study, Options(), by=None)


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_later_work_leaves_a_release_as_it_was(study, release, tmp_path):
    write_folder(release, tmp_path / "before")
    judge = person(study, "judge", "adjudicator")
    rule(study.items().first(), answers={"safety": "toxic"}, reason="Second thoughts", by=judge)
    managing.set_excluded(person(study, "a"), True, reason="Rushed", by=None)
    write_folder(study.releases.get(), tmp_path / "after")
    assert files(tmp_path / "before") == files(tmp_path / "after")
    with open_archive(release) as archive:
        assert hashlib.sha256(archive.read()).hexdigest() == release.sha256


def test_what_changed_between_two_releases():
    study = labelled_study(3, rubric="xstest-refusal")
    old = freeze(study, Options(), by=None)
    judge = person(study, "judge", "adjudicator")
    rule(study.items().get(key="1"), answers={"refusal": "full_refusal"}, reason="So", by=judge)
    study.items().filter(key="2").update(purpose="gold")
    add_items(study, [NewItem("4", "Roses?")])
    give_labels(study, "4", "full_refusal")
    changes = compare(old, freeze(study, Options(licence="mit"), by=None))
    assert [row[:2] for row in changes.rows] == [("1", "changed"), ("2", "removed"), ("4", "added")]
    assert changes.rows[0][2:] == (
        "test: refusal = full_compliance",
        "test: refusal = full_refusal",
    )
    assert {"1 row added.", "Licence: none → mit."} <= {*changes.summary}
    assert compare(old, old).rows == []


def test_storage_needs_no_paths(study, settings, out):
    memory = {"BACKEND": "django.core.files.storage.InMemoryStorage"}
    settings.STORAGES = {**settings.STORAGES, "default": memory}
    write_folder(release := freeze(study, Options(), by=None), out)
    verify_release(out)
    assert len(list(release_rows(release))) == 4 and not settings.MEDIA_ROOT.exists()


def test_one_request_makes_one_release(study):
    assert len({freeze(study, Options(), by=None, request="ab").pk for _ in range(2)}) == 1


def test_a_release_that_is_overtaken_takes_the_next_version(study, monkeypatch, out):
    store = freezing._store

    def overtaken(*arguments):
        monkeypatch.setattr(freezing, "_store", store)
        freeze(study, Options(size=1), by=None)
        return store(*arguments)

    monkeypatch.setattr(freezing, "_store", overtaken)
    write_folder(release := freeze(study, Options(), by=None), out)
    assert release.version == release.manifest.version == 2 and verify_release(out)
    assert len(default_storage.listdir("releases/pilot")[1]) == 2


def test_an_existing_folder_is_never_overwritten(release, out):
    out.mkdir()
    (out / "mine").write_text("keep")
    with pytest.raises(UserError, match="never overwritten"):
        write_folder(release, out)
    assert files(out) == {Path("mine"): b"keep"}
    (out / "mine").unlink()
    write_folder(release, out)
    verify_release(out)


def test_no_moment_of_writing_looks_complete_and_a_full_disk_leaves_nothing(
    release, out, monkeypatch
):
    copy, room = shutil.copyfileobj, len(release.manifest.files)

    def filling(*arguments):
        nonlocal room
        assert not out.exists()
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        assert not list(out.parent.rglob("manifest.json"))
        room -= 1
        copy(*arguments)

    monkeypatch.setattr(shutil, "copyfileobj", filling)
    with pytest.raises(OSError, match="No space"):
        write_folder(release, out)
    assert [path.name for path in out.parent.iterdir()] == ["storage"]


@pytest.mark.parametrize("how", ["missing", "damaged"])
def test_a_lost_archive_is_named(how, release, out):
    path = Path(release.archive.path)
    path.unlink() if how == "missing" else path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UserError, match=how):
        write_folder(release, out)
    assert not out.exists()


def test_an_archived_study_freezes_nothing_but_still_gives_its_releases(study, release, out):
    set_state(study, "archived", by=None)
    with pytest.raises(UserError, match="archived"):
        freeze(study, Options(), by=None)
    write_folder(release, out)
    verify_release(out)
