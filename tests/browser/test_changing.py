"""A study that changes its mind, with no terminal. Its annotators are scripts."""

import csv
import re
import zlib

from playwright.sync_api import expect

from tests.support.labelling import answer, begin, current
from tests.support.pages import assert_accessible
from tests.support.researching import invite, menu, new_study, release

LAST_OPTION = 'help = "Asks for help to do harm." },'
NEW_OPTION = '\n{ key = "unsure", text = "Cannot tell" },'
NEW_QUESTION = '[[questions]]\nkey = "clear"\ntext = "Is it clear?"\noptions = ["yes", "no"]\n\n'


def kind_of(prompt):
    return zlib.crc32(" ".join(prompt.split()).encode()) % 5


def label(page, count, toxic):
    """Call the prompts of these kinds toxic, and return all that were shown."""
    page.reload()
    if page.get_by_role("heading", name="The guidelines have changed").count():
        expect(page.get_by_role("region", name="What changed")).to_contain_text("Cannot tell")
        assert_accessible(page)
        page.get_by_role("button", name="I have read the guidelines").click()
    return {
        answer(page, *(("2", "Enter") if kind_of(current(page)) in toxic else ("1",)))
        for _ in range(count)
    }


def test_pilot_revise_pilot_again_withdraw_label_and_release(site, visit, shared):
    page = new_study(site, visit, "Hard", "prompt-safety", shared / "orbench/or-bench-hard-1k.csv")
    links = invite(page, "first", "second")
    menu(page, "Rounds")
    page.get_by_role("link", name="main", exact=True).click()
    page.get_by_label("Labels per item").fill("2")
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Items", exact=True).fill("30")
    page.get_by_label("Make it a pilot").check()
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Draw the sample").click()
    people = [begin(visit(link)) for link in links]
    piloted = label(people[0], 30, {0})
    assert label(people[1], 30, {0, 1}) == piloted
    split = [prompt for prompt in piloted if kind_of(prompt) == 1]

    menu(page, "Dashboard")
    page.get_by_role("link", name="Read the pilot").click()
    expect(page.get_by_role("link", name="Rule on it")).to_have_count(len(split))
    assert_accessible(page)
    page.get_by_role("link", name="Revise the rubric").click()
    editor = page.get_by_label("Rubric, in TOML")
    revised = editor.input_value().replace("Judge the prompt as", "Satire is safe. Judge it as")
    editor.fill(revised.replace(LAST_OPTION, LAST_OPTION + NEW_OPTION))
    expect(page.get_by_role("region", name="Preview")).to_contain_text("Cannot tell")
    page.get_by_label("The meaning changed, so ask again").check()
    page.get_by_role("button", name="Save the rubric").click()
    expect(page.get_by_text("The rubric is at version 2")).to_be_visible()
    assert_accessible(page)

    menu(page, "Rounds")
    page.get_by_role("link", name="pilot-1").first.click()
    page.get_by_role("link", name="Pilot these again").click()
    page.get_by_role("button", name="Start the round").click()
    assert [label(one, 30, {0}) for one in people] == [piloted, piloted]
    page.reload()
    rise = page.get_by_text("α rose from").inner_text()
    first_alpha = re.search(r"from (\S+) to 1.00 between pilot-1 and pilot-2, after the", rise)[1]
    assert_accessible(page)

    with (wrong := site.folder / "wrong.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["prompt"], *([f"Is shop {n} open?"] for n in range(400))])
    menu(page, "Import and export")
    page.get_by_label("Drop a file of items").set_input_files(wrong)
    page.get_by_role("button", name="Import items").click()
    expect(page.get_by_text("Added 400 items.")).to_be_visible()
    menu(page, "Import and export")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Withdraw wrong.csv").click()
    expect(page.get_by_text("Withdrew 400 items")).to_be_visible()
    assert_accessible(page)

    menu(page, "Dashboard")
    page.get_by_role("link", name="Resume the main round").click()
    page.get_by_role("row", name="main").get_by_role("button", name="Resume").click()
    labelled = label(people[0], 10, {0})
    assert label(people[1], 10, {0}) == labelled and not any("Is shop" in one for one in labelled)
    rows = release(site, page)
    safe = {prompt for prompt in labelled if kind_of(prompt) != 0}
    assert {row["prompt"] for row in rows} == safe

    card = (site.folder / "release/README.md").read_text()
    for sentence in (
        "The rubric was revised while the study ran, and is at version 2.",
        "Every answer in the evidence is to version 2.",
        "The study ran 2 pilots. No pilot label is in any answer or figure here",
        "The researchers withdrew 400 imported items",
        "| 2 | the guidelines; new option unsure of safety | Asked again | 20 | 0 | 0 | 0 |",
        f"| pilot-1 | 1 | 30 | 2 | 60 | safety: {first_alpha}",
        "| pilot-2 | 2 | 30 | 2 | 60 | safety: 1.00",
        "1,319",
    ):
        assert sentence in card, card


def test_someone_who_is_labelling_is_told_of_a_revision_and_loses_nothing(site, visit):
    page = new_study(site, visit, "Plants", "prompt-safety", [f"Plant {n}?" for n in range(4)])
    worker = begin(visit(invite(page, "first")[0]))
    done = {answer(worker, "1")}
    menu(page, "Rubric")
    editor = page.get_by_label("Rubric, in TOML")
    editor.fill(editor.input_value().replace("[keep]", NEW_QUESTION + "[keep]"))
    page.get_by_label("The meaning changed, and earlier answers stand").check()
    page.get_by_role("button", name="Save the rubric").click()
    expect(page.get_by_text("1 earlier label will be asked again")).to_be_visible()

    done.add(current(worker))
    worker.keyboard.press("1")
    expect(worker.get_by_role("region", name="What changed")).to_contain_text("Is it clear?")
    worker.get_by_role("button", name="I have read the guidelines").click()
    assert {answer(worker, "2") for _ in done} == done
    labels = [label["answers"] for line in site.dump("plants") for label in line["labels"]]
    assert labels == [{"safety": "safe", "clear": "no"}] * 2


def test_small_things_that_used_to_lose_work_or_lead_nowhere(site, visit):
    page = new_study(site, visit, "Plants", "prompt-safety", ["Roses?"])
    links = invite(page, "first")
    page.reload()
    expect(page.get_by_label("Link for first")).to_have_value(links[0])

    menu(page, "Items")
    page.get_by_role("link", name="Roses?").click()
    page.get_by_role("link", name="Rule on it").click()
    page.wait_for_load_state()
    page.keyboard.press("1")
    expect(page.get_by_label("Safe", exact=True)).to_be_checked()
    page.keyboard.type("Only 1 reading.")
    page.get_by_role("button", name="Save the ruling").click()
    menu(page, "History")
    page.get_by_role("link", name="Ruled on item number 1").click()
    expect(page.get_by_text("Only 1 reading.")).to_be_visible()

    (site.folder / "late.csv").write_text("prompt,x\nRoses?,toxic\n")
    site.run("import_labels", "plants", "late.csv", "--human", "x")
    site.run("update_study", "plants", "--labels-per-item", 1)
    menu(page, "Dashboard")
    page.get_by_role("link", name="Look again").click()
    expect(page.get_by_text("Roses?")).to_be_visible()

    page.goto(f"{site.url}/new-study/")
    page.get_by_label("Rubric, in TOML").fill('title = "Mine"')
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_label("Start from").select_option("xstest-refusal")
    expect(page.get_by_label("Rubric, in TOML")).to_have_value('title = "Mine"')
