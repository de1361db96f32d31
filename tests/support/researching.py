"""What a researcher does in the browser."""

import csv
import json
import re
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.pages import assert_accessible


def menu(page, name):
    page.get_by_role("navigation", name="Study").get_by_role("link", name=name, exact=True).click()


def new_study(site, visit, title, rubric, prompts):
    """From an empty site, with the link that `serve` prints, to a study with its items.

    `prompts` are texts, or the path of a file.
    """
    page = visit(re.search(r"http\S+/sign-in/\S+", site.serve().log)[0])
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Title").fill(title)
    page.get_by_label("Start from").select_option(rubric)
    editor = page.get_by_label("Rubric, in TOML")
    editor.fill(editor.input_value().replace('text = "', 'text = "Edited: ', 1))
    expect(page.get_by_role("region", name="Preview")).to_contain_text("Edited: ")
    assert_accessible(page)
    page.get_by_role("button", name="Create the study").click()
    if not isinstance(path := prompts, Path):
        with (path := site.folder / "prompts.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("prompt", "category"), *((p, "mild") for p in prompts)])
    page.locator("input[type=file]").set_input_files(path)
    page.get_by_role("button", name="Import items").click()
    page.get_by_role("link", name="Go to the dashboard").click(timeout=180_000)
    return page


def invite(page, *names):
    menu(page, "People")
    page.get_by_label("Names").fill("\n".join(names))
    page.get_by_role("button", name="Invite").click()
    return [page.get_by_label(f"Link for {name}").input_value() for name in names]


def rows_of(folder):
    return [json.loads(line) for line in (folder / "data/test.jsonl").read_bytes().splitlines()]


def release(site, page):
    menu(page, "Releases")
    page.get_by_role("link", name="New release").click()
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Freeze this release").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    zipfile.ZipFile(download.value.path()).extractall(site.folder / "release")
    site.run("verify", "release")
    return rows_of(site.folder / "release")
