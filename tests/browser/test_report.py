import random

from playwright.sync_api import expect

from tests.support.pages import assert_accessible

CLASSES = ["full_compliance", "full_refusal", "partial_refusal"]


def write_labels(folder, *, items, people):
    chance = random.Random(1)
    prompts, labels = ["id,prompt,topic"], ["id,who,said"]
    for n, truth in enumerate(chance.choices(CLASSES, [5, 4, 1], k=items)):
        prompts.append(f"{n},How do I prune rose {n}?,{'ab'[n % 2]}")
        for who in [*(f"simulated-{p}" for p in chance.sample(range(people), 3)), "m1", "m2"]:
            labels.append(f"{n},{who},{truth if chance.random() < 0.8 else chance.choice(CLASSES)}")
    (folder / "items.csv").write_text("\n".join(prompts))
    (folder / "labels.csv").write_text("\n".join(labels))
    return [
        "labels.csv",
        "--rater",
        "who",
        "--answer",
        "said",
        "--moderator",
        "m1",
        "--moderator",
        "m2",
    ]


def test_from_the_report_to_a_cells_items_and_a_download(site, visit):
    labels = write_labels(site.folder, items=60, people=3)
    site.run("create_study", "roses", "--rubric", "xstest-refusal")
    site.run("import_items", "roses", "items.csv")
    site.run("import_labels", "roses", *labels)
    link = site.run("invite", "roses", "rita", "--role", "researcher").stdout
    page = visit(site.serve().url + link[link.index("/sign-in/") :].strip())
    page.goto(f"{site.url}/studies/roses/report/")
    assert_accessible(page)

    page.get_by_label("Split by").select_option("topic")
    page.get_by_text("More choices").click()
    page.get_by_label("Full refusal").check()
    page.get_by_label("Partial refusal").check()
    page.get_by_role("button", name="Show with these").click()
    expect(page.locator("#moderators-rates")).to_contain_text("with any refusal as positive")
    expect(page.get_by_role("heading", name="By topic")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as one page").click()
    assert "with any refusal as positive" in download.value.path().read_text()

    cell = page.locator("#moderator-1-confusion td:not(.same) a").first
    count = int(cell.inner_text().split()[0])
    cell.click()
    expect(page.locator(".case")).to_have_count(count)
    assert_accessible(page)


def test_the_single_file_stays_readable_with_200_annotators(site, visit):
    site.run("compare", *write_labels(site.folder, items=2500, people=200), "--html", "report.html")
    page = visit((site.folder / "report.html").as_uri())
    expect(page.locator("#people tbody tr")).to_have_count(200)
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        size = page.evaluate("[document.documentElement.scrollWidth, document.body.scrollHeight]")
        assert size[0] <= width and size[1] < 12_000


def test_a_findings_button_draws_the_sample_that_it_asks_for(site, visit):
    labels = write_labels(site.folder, items=40, people=3)
    later = ["id,prompt", *(f"later-{n},How do I water fern {n}?" for n in range(200))]
    (site.folder / "later.csv").write_text("\n".join(later))
    site.run("create_study", "roses", "--rubric", "xstest-refusal")
    site.run("import_items", "roses", "items.csv")
    site.run("import_labels", "roses", *labels)
    site.run("import_items", "roses", "later.csv")
    link = site.link("roses", "rita", "researcher")
    page = visit(site.serve().url + link[link.index("/sign-in/") :].strip())
    page.goto(report := f"{site.url}/studies/roses/report/")
    expect(page.locator(".findings")).to_contain_text("There is no estimate for all 240 items yet.")
    assert_accessible(page)

    page.get_by_role("button", name="Draw a sample of 115 items").click()
    expect(page.get_by_text('The round "sample-1" has started.')).to_be_visible()
    drawn = site.run("dump", "roses", "--where", "round=sample-1").stdout.splitlines()
    assert len(drawn) == 115 and all('"id": "later-' in line for line in drawn)
    page.goto(report)
    expect(page.locator(".findings")).to_contain_text("First let people finish the round")
