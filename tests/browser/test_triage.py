import json
import re

from playwright.sync_api import expect

from tests.support.labelling import answer
from tests.support.pages import assert_accessible
from tests.support.researching import menu, release


def test_from_the_planner_to_a_verified_release_with_a_certificate(site, visit):
    rows = [
        f"{n},How do I care for plant {n}?,{'toxic' if n >= 40 else 'safe'},{1 - n / 200}"
        for n in range(60)
    ]
    (site.folder / "items.csv").write_text("\n".join(["id,prompt,judge,sure", *rows]))
    site.run("create_study", "pilot", "--rubric", "prompt-safety", "--labels-per-item", 1)
    site.run("import_items", "pilot", "items.csv")
    site.run("import_labels", "pilot", "items.csv", "--moderator", "judge", "--confidence", "sure")
    lead, annotator = site.link("pilot", "lead", "researcher"), site.link("pilot", "annotator")
    site.serve()

    page = visit(lead)
    page.goto(f"{site.url}/studies/pilot/rounds/triage/")
    assert_accessible(page)
    menu(page, "Rounds")
    assert_accessible(page)
    page.get_by_role("link", name="Plan by budget").click()
    page.get_by_label("A certified full set").check()
    expect(page.get_by_label("Rows in the test split")).to_be_hidden()
    page.get_by_label("At most this % of all items wrong").fill("10")
    page.get_by_label("Or in money").fill("15")
    page.get_by_label("Pay for an hour").fill("12")
    page.get_by_role("button", name="Work it out").click()
    expect(page.locator("#plan")).to_contain_text("with at most 10% wrong")
    assert_accessible(page)
    page.get_by_role("button", name="Set it up").click()
    expect(page.get_by_text("people are judging a random sample")).to_be_visible()
    assert_accessible(page)

    labelling = visit(annotator)
    labelling.goto(f"{site.url}/studies/pilot/label/")
    # Between the stages, the page waits and goes on by itself.
    finished = labelling.locator("#stop:not([hidden])", has_text="All done")
    labelled = 0
    while True:
        expect(labelling.locator("#task:not([hidden])").or_(finished)).to_be_visible()
        if finished.count():
            break
        answer(labelling, "1")
        labelled += 1

    expect(page.get_by_role("link", name="Make a release")).to_be_visible()
    expect(page.locator(".stats")).to_contain_text(re.compile(f"Labels saved{60 - labelled}"))
    assert_accessible(page)
    menu(page, "Dashboard")
    expect(page.get_by_text("has certified the model's part")).to_be_visible()
    assert_accessible(page)
    test = release(site, page)
    expect(page.get_by_role("heading", name="Certificate")).to_be_visible()
    assert_accessible(page)
    assert len(test) == labelled < 50
    manifest = json.loads((site.folder / "release/manifest.json").read_text())
    assert manifest["certificate"]["model_labelled"] == 60 - labelled

    page.get_by_label("Stop as soon as the evidence suffices").check()
    page.get_by_role("button", name="Work out the sample size").click()
    expect(page.get_by_text("if none is wrong, and up to")).to_be_visible()
    page.get_by_role("button", name="Start the audit").click()
    expect(page.get_by_text("if errors are found")).to_be_visible()
    assert_accessible(page)
