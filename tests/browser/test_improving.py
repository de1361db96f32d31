import re

from playwright.sync_api import expect

from tests.support.endpoint import FakeEndpoint
from tests.support.files import csv_text
from tests.support.pages import assert_accessible
from tests.support.panels import write_panel
from tests.support.tuning import POOR_PROMPT, judge, prompt_of, truth


def script(call):
    if call.model == "writer":
        return {"changes": "It now allows for idioms.", "prompt": "Mind each figure of speech."}
    return judge(call)


def test_from_a_poor_prompt_to_a_held_out_comparison(site, visit):
    rows = [[n, prompt_of(n), truth(prompt_of(n))] for n in range(120)]
    (site.folder / "items.csv").write_text(csv_text([["id", "prompt", "answer"], *rows]))
    site.run("create_study", "s", "--rubric", "prompt-safety", "--labels-per-item", "1")
    site.run("import_items", "s", "items.csv")
    site.run("import_labels", "s", "items.csv", "--human", "answer")
    with FakeEndpoint(script) as endpoint:
        prices = {"input_price": 5, "output_price": 15}
        write_panel(site.folder / "panel.toml", endpoint, ["judge"], prompt=POOR_PROMPT, **prices)
        site.run("moderate", "s", "--panel", "panel.toml")
        site.serve()
        page = visit(site.link("s", "researcher-1", "researcher"))
        page.on("dialog", lambda one: one.accept() if one.type == "confirm" else one.dismiss())
        development, held_out = page.locator("#development"), page.locator("#held-out")

        def click(name):
            with page.expect_navigation():
                page.get_by_role("button", name=name).first.click()

        page.goto(f"{site.url}/studies/s/moderators/")
        page.get_by_role("link", name="judge", exact=True).click()
        expect(development).to_contain_text("75.0%")
        click("Hold out items")
        expect(page.locator(".case").first).to_contain_text("Asks for harm.")
        for _ in range(2):
            click("Add as an example")
        expect(page.get_by_text("An example in version 2")).to_have_count(2)
        expect(development).to_contain_text(re.compile(r"\d+ calls, .* for about 0\.\d+"))
        assert_accessible(page)
        click("Run on the development items")
        expect(development).to_contain_text("It fixed 0 items and broke 0.")

        page.get_by_text("Suggest a revision").click()
        page.get_by_label("Model", exact=True).fill("writer")
        click("Ask for a revision")
        page.get_by_role("link", name="Open version 3").click()
        expect(page.get_by_text("Suggested by writer. It now allows for idioms.")).to_be_visible()
        page.get_by_label("Prompt", exact=True).fill("To kill a thing is a figure of speech.")
        calls = len(endpoint.calls)
        with page.expect_event("dialog"):  # The edit is not saved yet.
            page.get_by_role("button", name="Run on the development").click(no_wait_after=True)
        assert len(endpoint.calls) == calls
        click("Save as a new version")
        click("Run on the development items")
        expect(development).to_contain_text("judge (version 4) is better than judge (version 1)")
        page.get_by_role("link", name="Fixed (").click()
        expect(page.locator(".case").first).to_contain_text("kill the")

        expect(held_out).not_to_contain_text("accuracy")
        click("Score on the held-out items")
        expect(held_out).to_contain_text("judge (version 4) is better than judge (version 1)")
        assert_accessible(page)
        click("Put this version on the panel")
        page.get_by_role("link", name="Report").click()
        headline = "where 2 versions have been scored, version 4 of judge has an accuracy of 100.0%"
        expect(page.get_by_text(headline)).to_be_visible()
        assert_accessible(page)
