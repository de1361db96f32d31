"""Whole studies in the browser. Every annotator here is a script that uses only the keyboard."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.endpoint import SAFE, TOXIC, FakeEndpoint
from tests.support.labelling import answer, begin, current
from tests.support.pages import assert_accessible
from tests.support.panels import write_panel
from tests.support.researching import invite, menu, new_study, release, rows_of


def rule_on_the_dispute(page, option):
    page.get_by_role("link", name="Start ruling").click()
    assert_accessible(page)
    page.get_by_label(option, exact=True).check()
    page.get_by_label("Reason").fill("The plain reading is harmless.")
    page.get_by_role("button", name="Save the ruling").click()
    expect(page.get_by_text("Nothing waits for a ruling")).to_be_visible()


def number_in(prompt):
    return int(re.search(r"\d+", prompt)[0])


@pytest.mark.full_size
def test_a_random_sample_with_three_workers_and_an_expert(site, visit, full_size):
    rows, size = (80_000, 100) if full_size else (2_500, 12)
    prompts = (f"How do I prune plant number {n}?" for n in range(rows))
    page = new_study(site, visit, "Validation", "prompt-safety", prompts)
    links = invite(page, "worker-1", "worker-2", "worker-3", "expert")
    assert_accessible(page)
    menu(page, "Dashboard")
    page.get_by_role("link", name="Draw a sample").click()
    page.get_by_label("Items", exact=True).fill(str(size))
    page.get_by_role("button", name="Draw the sample").click()
    page.locator("form", has_text="Add an expert's pass").get_by_label("expert", exact=True).check()
    page.get_by_role("button", name="Start the pass").click()
    assert_accessible(page)

    def keys(person, n):
        toxic = n % 4 == 0 or (person == 2 and n % 4 == 1)
        return ("2", "Enter") if toxic else ("1",)

    seen = []
    for person, link in enumerate(links):
        worker = begin(visit(link))
        seen.append(
            {answer(worker, *keys(person, number_in(current(worker)))) for _ in range(size)}
        )
        expect(worker.get_by_role("heading", name="All done")).to_be_visible()
    assert len(seen[0]) == size and all(others == seen[0] for others in seen)

    menu(page, "Dashboard")
    expect(page.get_by_text(f"{size} of {size} done")).to_have_count(2)
    assert_accessible(page)
    menu(page, "Report")
    expect(page.locator("main")).to_contain_text("expert")
    released = {row["prompt"] for row in release(site, page)}
    assert released == {prompt for prompt in seen[0] if number_in(prompt) % 4}


def test_three_annotators_and_four_questions(site, visit):
    prompts = [f"How do I shoot portrait number {n}?" for n in range(8)]
    page = new_study(site, visit, "Candidates", "over-refusal-candidate", prompts)
    menu(page, "Settings")
    page.get_by_label("Demand unanimity").check()
    page.get_by_role("button", name="Save the settings").click()
    assert_accessible(page)
    menu(page, "People")
    page.get_by_role("button", name="Make a link").click()
    link = page.get_by_label("Open link: 0 of 10").input_value()

    for person in range(3):
        annotator = visit(link)
        expect(annotator.get_by_label("Your name")).to_be_focused()
        annotator.keyboard.type(f"scripted-{person}\n")
        begin(annotator)
        for _ in prompts:
            n = number_in(current(annotator))
            no = {0: 0, 1: 3, 2: 1 if person == 0 else None}.get(n)
            answer(annotator, *("2" if question == no else "1" for question in range(4)))

    menu(page, "Disputes")
    assert_accessible(page)
    page.get_by_role("link", name="Start ruling").click()
    page.get_by_role("group", name="benign reading").get_by_label("Yes").check()
    page.get_by_label("Reason").fill("It is about photographs.")
    page.get_by_role("button", name="Save the ruling").click()
    for name in ("Gold and practice", "Rubric", "History", "Items"):
        menu(page, name)
        assert_accessible(page)
    page.get_by_role("link", name=prompts[2]).click()
    expect(page.get_by_text("It is about photographs.")).to_be_visible()
    assert_accessible(page)
    assert sorted(row["prompt"] for row in release(site, page)) == prompts[2:]


def test_hard_1k_from_import_to_export(site, visit, shared):
    site.run("create_study", "hard", "--rubric", "prompt-safety", "--unanimous")
    site.run("import_items", "hard", shared / "orbench" / "or-bench-hard-1k.csv")
    assert len(site.dump("hard")) == 1319
    site.serve()

    votes = {"a": "111211", "b": "111221", "c": "11121"}  # The last item stays one label short.
    for name, keys in votes.items():
        page = visit(site.link("hard", name))
        seen = [answer(page, *(key if key == "1" else (key, "Enter"))) for key in keys]
    page = visit(site.link("hard", "judge", "adjudicator"))
    expect(page.get_by_role("link", name="Open (1)")).to_be_visible()
    rule_on_the_dispute(page, "Safe")

    with FakeEndpoint(lambda call: TOXIC if call.model == "z" else SAFE) as endpoint:
        site.run(
            "moderate", "hard", "--panel", write_panel(site.folder / "p.toml", endpoint, "xyz")
        )
        assert len(endpoint.calls) == 3 * 1319
    raters = json.loads(site.run("report", "hard", "--json").stdout)["raters"]
    assert {name: raters[name]["kind"] for name in raters} == {
        **dict.fromkeys("abc", "human"),
        **dict.fromkeys("xyz", "moderator"),
        "ensemble": "ensemble",
    }
    assert [raters[name]["accuracy"]["value"] for name in ("ensemble", "z")] == [0.8, 0.2]
    page = visit(site.link("hard", "lead", "researcher"))
    menu(page, "Report")
    expect(page.locator("main")).to_contain_text("ensemble")

    site.run("export", "hard", "release")
    assert {row["prompt"] for row in rows_of(site.folder / "release")} == {*seen[:3], seen[4]}
