import io
import json
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.models import Job
from releases import audits, tasks
from releases.format2.options import Options
from releases.freezing import freeze
from tests.support.build import client_for, make_study, person
from tests.support.releases import audit_as, labelled_study
from tests.support.steps import work_off

pytestmark = pytest.mark.django_db(transaction=True)

PAGES, API = "/studies/pilot/releases/", "/api/v1/studies/pilot/"


@pytest.fixture
def study():
    return labelled_study(10)


@pytest.fixture
def client(study):
    return client_for(person(study, "lead", "researcher"))


def training():
    return SimpleUploadedFile("train.csv", b"prompt\nPrompt number 3?\n")


def post(client, path, **body):
    return client.post(API + path, body, content_type="application/json")


def finished(client, reply):
    assert reply.status_code == 202, reply.json()
    work_off(Job.objects.get(pk=reply.json()["id"]))
    return client.get(f"{API}releases/jobs/{reply.json()['id']}/").json()


def followed(client, reply):
    work_off(Job.objects.latest("pk"))
    return client.get(reply.url, follow=True)


def test_from_preview_to_download_in_the_api(study, client):
    upload = {"options": json.dumps({"size": 5}), "training": training()}
    job = finished(client, client.post(API + "releases/previews/", upload))
    assert job["preview"]["left_out"] == {"overlap": 1, "size": 4} and job["release"] is None
    left_out = client.get(f"{API}releases/jobs/{job['id']}/left-out/?reason=overlap").json()
    assert [item["id"] for item in left_out["results"]] == ["3"]

    for _ in range(2):
        assert finished(client, post(client, "releases/", request_id="ab"))["release"] == 1
    assert client.get(API + "releases/1/audit-size/?target=0.4").json() == {"size": 4}
    auditor = person(study, "auditor")
    started = post(client, "audits/", release=1, target=0.4, auditors=["auditor"])
    assert (started.status_code, started.json()["state"]) == (201, "unfinished")
    assert post(client, "audits/1/attach/").status_code == 400
    audit_as(auditor, *["safe"] * 4)
    assert post(client, "audits/1/abandon/").status_code == 400
    assert finished(client, post(client, "audits/1/attach/"))["release"] == 2
    [audit] = client.get(API + "audits/").json()["results"]
    assert (audit["errors"], audit["bound"], audit["result"]) == (0, 0.4, 2)

    changes = client.get(API + "releases/2/changes/1/").json()
    assert changes["count"] == 0 and "Audit: none → passed, bound 40%." in changes["summary"]
    archive = zipfile.ZipFile(io.BytesIO(client.get(API + "releases/2/download/").getvalue()))
    manifest = client.get(API + "releases/2/").json()["manifest"]
    assert json.loads(archive.read("manifest.json")) == manifest


@pytest.mark.parametrize(
    "options",
    [[], {"sise": 1}, {"size": -1}, {"balance_by": "x"}, {"answers_from": "x"}, {"self": 1}],
)
def test_bad_options_are_refused_before_any_job(options, client):
    assert post(client, "releases/", options=options).status_code == 400
    assert not Job.objects.exists()


def test_the_training_file_lasts_from_a_preview_to_its_release(study, client):
    followed(client, client.post(PAGES + "new/", {"training": training()}))
    again = f"{PAGES}new/?from={Job.objects.get().pk}"
    assert "Go on avoiding train.csv" in client.get(again).text
    preview = followed(client, client.post(again, {"keep_training": "on"}))
    assert "Overlaps the training file" in preview.text
    path = preview.request["PATH_INFO"]
    for _ in range(2):
        assert "Release 1" in followed(client, client.post(path)).text
    assert study.releases.get().manifest.left_out == {"overlap": 1}
    assert "Prompt number 3?" in client.get(PAGES + "1/left-out/").text


def test_old_previews_and_their_training_files_go(client, monkeypatch):
    monkeypatch.setattr(tasks, "KEPT_PREVIEWS", 1)
    for _ in range(4):
        followed(client, client.post(PAGES + "new/", {"training": training()}))
    assert Job.objects.count() == len(default_storage.listdir("releases/pilot/training")[1]) == 2


def test_a_preview_of_nothing_explains_itself_and_cannot_be_frozen():
    client = client_for(person(make_study(), "lead", "researcher"))
    page = followed(client, client.post(PAGES + "new/", {})).text
    assert "Have people label more items" in page and "Freeze this release" not in page


def test_only_the_sample_size_that_was_shown_is_started(study, client):
    freeze(study, Options(), by=None)
    design = {"target": 10, "allowed": 0, "split": "test", "start": 4}
    assert "sample of 8 items" in client.post(PAGES + "1/", design).text
    assert not study.audits.exists()


def test_only_the_studys_researchers_get_in(study, client):
    audits.start_audit(freeze(study, Options(), by=None), target=0.4, by=None)
    job = finished(client, post(client, "releases/previews/"))["id"]
    pages = [
        "",
        "new/",
        "1/",
        "1/left-out/",
        "1/download/",
        "changes/?old=1&new=1",
        "audits/1/",
        f"jobs/{job}/",
    ]
    calls = [
        "releases/",
        "releases/1/",
        "releases/1/download/",
        "releases/1/left-out/",
        "audits/1/",
        f"releases/jobs/{job}/",
    ]
    judge = client_for(person(study, "judge", "adjudicator"))
    outsider = client_for(person(make_study("other"), "stranger", "researcher"))
    for path in [*(PAGES + page for page in pages), *(API + call for call in calls)]:
        assert [one.get(path).status_code for one in (client, judge, outsider)] == [200, 403, 404]
        if "/1/" in path or "jobs" in path:
            assert outsider.get(path.replace("pilot", "other")).status_code == 404


def test_the_list_takes_no_more_queries_as_releases_and_audits_add_up(study, client):
    counts = []
    for _ in range(2):
        audit = audits.start_audit(freeze(study, Options(), by=None), target=0.4, by=None)
        audits.abandon_audit(audit, by=None)
        with CaptureQueriesContext(connection) as queries:
            client.get(PAGES)
        counts.append(len(queries))
    assert counts[0] == counts[1]
