import zipfile

import pytest

from tests.conftest import POSTGRESQL_URL
from tests.support.crowd import Crowd, fill, stored, tokens_for
from tests.support.forked import ForkedSite
from tests.support.site import drop_database, new_database, wait_for

SQL = "from django.db import connection; connection.cursor().execute({!r})"
FROM_THE_FUTURE = SQL.format(
    "INSERT INTO django_migrations (app, name, applied) VALUES ('annotate', '0999_x', '2030-01-01')"
)


@pytest.fixture
def new_site(tmp_path):
    url = POSTGRESQL_URL and new_database(POSTGRESQL_URL)
    site = ForkedSite(tmp_path / "new", url)
    yield site
    site.close()
    if url:
        drop_database(POSTGRESQL_URL, url)


def test_a_backup_taken_during_work_restores_to_a_site_that_carries_on(site, new_site, tmp_path):
    fill(site, 300)
    tokens = tokens_for(site, 3)
    crowd = Crowd(site.serve(), tokens)
    wait_for(lambda: len(crowd.acknowledged) > 60)
    site.run("export", "pilot", tmp_path / "release")
    before = set(crowd.acknowledged)
    site.run("backup", tmp_path / "backup.zip")
    assert crowd.finish().faults == []

    new_site.run("restore_backup", tmp_path / "backup.zip")
    assert before <= set(stored(new_site)) <= set(crowd.acknowledged)
    files = {p.relative_to(site.data): p.read_bytes() for p in site.data.glob("files/**/*.*")}
    assert files and all(
        (new_site.data / name).read_bytes() == data for name, data in files.items()
    )
    Crowd(new_site.serve(), tokens).finish()
    assert sorted(stored(new_site)) == sorted(stored(site))
    assert (
        "already has studies"
        in new_site.run("restore_backup", tmp_path / "backup.zip", ok=False).stderr
    )
    assert "exists already" in site.run("backup", tmp_path / "backup.zip", ok=False).stderr


def test_a_file_that_is_no_backup_is_refused(new_site, tmp_path):
    path = tmp_path / "backup.zip"
    path.write_text("hello")
    assert "not a backup" in new_site.run("restore_backup", path, ok=False).stderr
    zipfile.ZipFile(path, "w").close()
    assert "not a backup" in new_site.run("restore_backup", path, ok=False).stderr


def test_a_database_from_a_newer_version_is_refused(site):
    site.run("shell", "--no-imports", "-c", FROM_THE_FUTURE)
    for command in (["serve", "--port", site.port], ["migrate"], ["dump", "x"]):
        assert "written by a newer Juryroom" in site.run(*command, ok=False).stderr


def test_sqlite_upgrades_itself_after_a_backup(tmp_path):
    site = ForkedSite(tmp_path)
    site.run("create_study", "pilot", "--rubric", "prompt-safety")
    site.run("migrate", "sessions", "zero")
    assert "A copy of the old one" in site.run("invite", "pilot", "a").stderr
    assert len(list(site.data.glob("backups/*.sqlite3"))) == 1
    assert "[ ]" not in site.run("showmigrations").stdout
