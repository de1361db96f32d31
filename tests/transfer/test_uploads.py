"""Uploads through the API and the pages' forms."""

from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotate.models import Label
from jobs.models import Job
from tests.support.build import client_for, make_study, person
from tests.support.files import load_items, xlsx
from tests.support.steps import work_off
from transfer.models import Upload

pytestmark = pytest.mark.django_db(transaction=True)

API, PAGE = "/api/v1/studies/pilot/", "/studies/pilot/data/"


@pytest.fixture
def study():
    return make_study()


@pytest.fixture
def client(study):
    return client_for(person(study, "lead", "researcher"))


def upload(client, content):
    content = content.encode() if isinstance(content, str) else content
    reply = client.post(f"{API}uploads/", {"file": SimpleUploadedFile("file.csv", content)})
    assert reply.status_code == 201
    return reply.json()["id"]


def post(client, path, **body):
    return client.post(API + path, body, content_type="application/json")


def preview(client, content, what):
    return post(client, f"uploads/{upload(client, content)}/preview/", what=what).json()


def chosen(found):
    return {name: value for name, value in found["choices"].items() if value}


def test_preview_import_and_download(client):
    file = upload(client, "model,id,Frage\na,1,Why is that?\nb,1,How is that?\n")
    found = post(client, f"uploads/{file}/preview/", what="items").json()
    assert chosen(found) == {"id": ["model", "id"], "prompt": "Frage"}
    assert [item["id"] for item in found["items"]] == ["a/1", "b/1"]
    order = {"what": "items", "choices": found["choices"]}
    started = post(client, f"uploads/{file}/import/", **order)
    assert started.status_code == 202
    assert post(client, f"uploads/{file}/import/", **order).json()["id"] == started.json()["id"]
    assert client.delete(f"{API}uploads/{file}/").status_code == 400
    work_off(Job.objects.get())
    done = client.get(f"{API}imports/{started.json()['id']}/").json()
    assert (done["state"], done["summary"]["tallies"]["item"]["added"]) == ("done", 2)
    assert client.get(f"{API}imports/").json()["results"] == [done]
    table = client.get(f"{API}downloads/wide.csv", headers={"Accept": "text/csv"})
    assert b"b/1,How is that?" in table.getvalue()
    stored = Upload.objects.get().file.name
    assert client.delete(f"{API}uploads/{file}/").status_code == 204
    assert not default_storage.exists(stored)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "id,note,one,two,gpt4,final\n1,hm,safe,toxic,safe,safe\n",
            {"id": ["id"], "human": ["one", "two"], "moderator": ["gpt4"], "ruling": "final"},
        ),
        (
            "WorkerId,item,label\n1,1,safe\n2,1,toxic\n1,2,safe\n",
            {"id": ["item"], "rater": "WorkerId", "answer": "label"},
        ),
        ("prompt,one\nWhy?,safe\n", {"no_id": True, "prompt": "prompt", "human": ["one"]}),
    ],
)
def test_raters_are_guessed(study, client, content, expected):
    load_items(study, "prompt\nWhy?\n")
    found = preview(client, content, "labels")
    assert (chosen(found), found["problem"]) == (expected | {"question": "safety"}, "")
    assert not Label.objects.exists()


def test_problems_come_with_what_is_needed_to_mend_them(client):
    assert preview(client, "id,one\n1,safe\n2,bad\n", "labels")["unmatched"] == {"bad": 1}
    found = preview(client, xlsx(A=[["prompt"], ["a"]], B=[["prompt"], ["b"]]), "items")
    assert (found["sheets"], found["summary"]) == (["A", "B"], None)


def test_an_unknown_answer_beyond_the_preview_can_be_mapped(client, monkeypatch):
    monkeypatch.setattr("readers.table.PREVIEW_ROWS", 1000)
    rows = "".join(f"{n},safe\n" for n in range(2, 1002))
    page = f"{PAGE}uploads/{upload(client, f'id,one{chr(10)}{rows}1,bad')}/"
    form = {"what": "labels", "id": "id", "column": "one", "role": "human", "skip_unknown": "on"}
    assert client.post(page, form).context["preview"].partial
    job = client.post(page, form | {"action": "import"}).url
    work_off(Job.objects.get())
    assert "Say what each means." in client.get(job).text
    again = client.get(f"{page}?what=labels&after={Job.objects.get().pk}")
    assert again.context["meanings"] == [("bad", 1, "")]
    client.post(page, form | {"action": "import", "old": "bad", "new": "toxic"})
    work_off(Job.objects.latest("pk"))
    assert Label.objects.get(item__key="1").answers == {"safety": "toxic"}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"what": "other"},
        {"what": "items", "choices": {"promt": "x"}},
        {"what": "items", "choices": {"id": "x"}},
        {"what": "items", "choices": {"prompt": "\0"}},
        {"what": "items", "choices": []},
    ],
)
def test_bad_orders(client, body):
    file = upload(client, "prompt\nWhy?\n")
    assert post(client, f"uploads/{file}/import/", **body).status_code == 400


def test_only_this_studys_researchers(study, client):
    file = upload(client, "prompt\nWhy?\n")
    job = post(client, f"uploads/{file}/import/", what="items").json()["id"]
    judge = client_for(person(study, "judge", "adjudicator"))
    outsider = client_for(person(make_study("other"), "lead", "researcher"))
    owned = [f"{PAGE}uploads/{file}/", f"{PAGE}imports/{job}/", f"{API}imports/{job}/"]
    for path in [*owned, PAGE, f"{PAGE}downloads/full.jsonl", f"{API}downloads/long.csv"]:
        assert [one.get(path).status_code for one in (client, judge, outsider)] == [200, 403, 404]
    for path in owned:
        assert outsider.get(path.replace("pilot", "other")).status_code == 404


def test_old_uploads_go_and_the_page_does_not_slow_down(client):
    def queries():
        post(client, f"uploads/{upload(client, 'prompt')}/import/", what="items")
        with CaptureQueriesContext(connection) as captured:
            client.get(PAGE)
        return len(captured)

    old = upload(client, "prompt\nWhy?\n")
    Upload.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert queries() == queries()
    assert not Upload.objects.filter(pk=old).exists()
