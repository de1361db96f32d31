"""A new question type or moderator kind is one class and one line of its table."""

import pytest
from django.conf import settings
from django.utils.module_loading import import_string
from pydantic import Field

from annotate.items import NewItem
from annotate.questions.base import OptionsQuestion
from annotate.questions.types import TYPES, ticks_in
from annotate.queue.labels import submit_label
from annotate.rubric import Rubric
from common.errors import UserError
from common.toml import parse_toml
from endpoints.replies import Status
from jobs.steps import step_named
from llm_moderators.kinds import KINDS, moderator_spec
from llm_moderators.kinds.base import LocalKind
from llm_moderators.models import Moderator
from llm_moderators.panels import set_panel
from llm_moderators.parsing import Reading
from llm_moderators.runs import start_run
from llm_moderators.specs import PanelSpec
from releases.verify import verify_release
from reports.study_report import study_report
from tests.support.build import client_for, make_study, person, take
from tests.support.endpoint import FakeEndpoint
from tests.support.files import load_labels
from tests.support.releases import export, lines
from tests.support.steps import work_off

RUBRIC = """
[[questions]]
key = "topics"
text = "Put the topics in order."
type = "ranking"
options = ["roses", "bees"]
"""


class Ranking(OptionsQuestion):
    """Every option in some order, scored by the one that comes first."""

    shown_as, blank, picks_one = "multiple", ["<option>"], False

    def clean(self, value):
        return [self.option_key(one) for one in value]

    def answer_schema(self):
        return {"type": "array", "items": {"enum": self.keys}, "minItems": len(self.keys)}

    def read_cell(self, cell, mapping):
        return self.clean(ticks_in(cell)), []

    def winner(self, given, needed):
        return next((one for one in given if given.count(one) >= needed), None)

    def classes(self):
        return {"": self.keys}

    def class_of(self, answer, option):
        return answer[0]


class Mentions(LocalKind):
    """Ranks the options by how often the prompt names each."""

    characters: int = Field(100, description="How much of the prompt to read.")

    label, about, main_settings = "Mentions", "It counts words.", ("characters",)

    def hashed(self, rubric):
        return rubric.question().keys

    def judge(self, items, rubric):
        question = rubric.question()
        for item in items:
            order = sorted(question.keys, key=item.prompt[: self.characters].count, reverse=True)
            yield Reading(Status.OK, {question.key: order}, "Counted.")


@pytest.mark.django_db(transaction=True)
def test_a_toy_type_and_a_toy_kind_reach_the_report_and_a_release(monkeypatch, settings, tmp_path):
    monkeypatch.setitem(TYPES, "ranking", Ranking)
    monkeypatch.setitem(KINDS, "mentions", Mentions)

    settings.MEDIA_ROOT = tmp_path / "storage"
    prompts = ["Do roses climb?", "Do bees sleep?", "Why do bees dance?", "What lives in a hive?"]
    items = [NewItem(str(n), prompt) for n, prompt in enumerate(prompts)]
    study = make_study(items=items, k=2, rubric=parse_toml(RUBRIC, Rubric, source="The rubric"))
    load_labels(
        study, "id,a\n0,roses;bees\n1,bees;roses\n2,bees;roses\n3,bees;roses\n", human=["a"]
    )
    for _ in items:
        assignment, key = take(member := person(study, "b"))
        order = ["Roses", "Bees"] if key == "0" else ["Bees", "Roses"]
        submit_label(member, assignment, answers={"topics": order})
    with FakeEndpoint(lambda call: {"reason": "Hm.", "topics": ["roses", "bees"]}) as endpoint:
        judges = [{"name": "counter", "kind": "mentions"}, {"model": "m", "base_url": endpoint.url}]
        set_panel(study, PanelSpec(moderators=judges), by=None, operator=True)
        work_off(start_run(study, by=None))
    schema = endpoint.calls[0].body["response_format"]["json_schema"]["schema"]
    assert len(endpoint.calls) == 4 and schema["properties"]["topics"]["minItems"] == 2

    report = study_report(study).as_json()
    assert report["agreement"]["krippendorff_alpha"]["value"] == 1
    accuracy = {name: one["accuracy"]["value"] for name, one in report["raters"].items()}
    assert accuracy == {"a": 1, "b": 1, "counter": 0.75, "m": 0.25, "ensemble": 0.25}
    assert report["raters"]["counter"]["confusion"]["bees"] == {
        "roses": 1,
        "bees": 2,
        "(failed)": 0,
    }

    researcher = client_for(person(study, "lead", "researcher"))
    adding = "/studies/pilot/moderators/new/?kind=mentions"
    assert b"How much of the prompt to read." in researcher.get(adding).content
    assert b"counter answered" in researcher.get("/studies/pilot/report/").content
    verify_release(folder := export(study, tmp_path / "release"))
    assert lines(folder / "data/test.jsonl")[1]["topics"] == ["bees", "roses"]
    researcher.post(adding, {"name": "brief", "characters": "5"})
    assert study.moderators.get(name="brief").spec.characters == 5


def test_an_unknown_type_or_kind_is_an_error():
    with pytest.raises(UserError, match=r'"ranking" is not a known type\. Choose from: single, '):
        parse_toml(RUBRIC, Rubric, source="The rubric")
    settings = {"name": "counter", "kind": "mentions"}
    with pytest.raises(UserError, match=r'"mentions" is not a known kind\. Choose from: chat, '):
        moderator_spec(settings)
    with pytest.raises(UserError, match="not a known kind"):
        assert not Moderator(kind="mentions", settings=settings).makes_calls


def test_every_step_that_a_job_may_have_stored_is_found_by_its_name():
    released = import_string("jobs.migrations.0002_name_the_steps.NAMES")
    assert set(released.values()) <= set(settings.JOB_STEPS)
    for name in settings.JOB_STEPS:
        assert step_named(name).stored_name() == name
