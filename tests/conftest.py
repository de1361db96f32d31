import os
import shutil
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, settings

from tests.support.forked import ForkedSite
from tests.support.servers import PostgreSQL, Redis
from tests.support.site import ROOT, drop_database, new_database

POSTGRESQL_URL = os.environ.get("JURYROOM_TEST_DATABASE_URL", "")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


NO_PUBLIC_DATA = "the public data sets are not in ../shared/data"
# A test that asks for none of these does the same on either database.
DATABASE_FIXTURES = {"db", "transactional_db", "site", "empty_site"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and NO_PUBLIC_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("django_db") or DATABASE_FIXTURES & set(item.fixturenames):
            item.add_marker("database")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_PUBLIC_DATA)
    return folder


@pytest.fixture(scope="session")
def full_size():
    """Whether to run at the sizes of real studies, as `benchmarks/full_size.py` does."""
    return bool(os.environ.get("JURYROOM_TEST_FULL_SIZE"))


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty database for every `site` to copy."""
    url = POSTGRESQL_URL and new_database(POSTGRESQL_URL)
    template = ForkedSite(tmp_path_factory.mktemp("template"), url)
    template.run("migrate")
    yield template
    if url:
        drop_database(POSTGRESQL_URL, url)


@pytest.fixture
def site(tmp_path, migrated):
    """An empty site on the kind of database under test. `site.serve()` starts its server."""
    url = migrated.env["DATABASE_URL"]
    url = url and new_database(POSTGRESQL_URL, urlsplit(url).path[1:])
    site = ForkedSite(tmp_path / "site", url)
    if not url:
        shutil.copytree(migrated.data, site.data)
    yield site
    site.close()
    if url:
        drop_database(POSTGRESQL_URL, url)


@pytest.fixture
def redis(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def postgresql():
    """A server of the test's own, whichever database the suite runs on."""
    server = PostgreSQL()
    server.start()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("JURYROOM_TEST_BROWSER") or next(
        filter(None, map(shutil.which, names)), ""
    )
    if not path:
        pytest.skip("Chromium is not on PATH; JURYROOM_TEST_BROWSER can name it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a URL as a new visitor. Script errors and blocked content fail the test."""
    contexts, faults = [], []

    def open_page(url):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.goto(url)
        if "/sign-in/" in url:
            page.wait_for_url(lambda now: now != url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
