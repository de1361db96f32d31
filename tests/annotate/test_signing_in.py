from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core import serializers
from django.test import Client
from django.utils import timezone

from annotate.accounts.credentials import issue_token
from annotate.models import ApiToken, SignInLink
from annotate.people import joining, managing
from annotate.people.members import add_member
from common.errors import UserError
from tests.support.build import client_for, make_study, person, work_through

pytestmark = pytest.mark.django_db
LABEL = "/studies/pilot/label/"
ARRIVAL = "?PROLIFIC_PID=5f1a&STUDY_ID=77&SESSION_ID=99"
CODES = {
    f"code_{name}": name.upper() for name in ("finished", "no_consent", "screened_out", "full")
}


def test_a_link_works_once_and_a_preview_does_not_use_it():
    path = managing.sign_in_path(person(make_study(), "a"), by=None)
    assert Client().get(path).status_code == 200
    client = Client()
    assert client.post(path, follow=True).request["PATH_INFO"] == LABEL
    assert Client().post(path).status_code == 410


def test_a_link_expires():
    path = managing.sign_in_path(person(make_study(), "a"), by=None)
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().post(path).status_code == 410


def test_secrets_are_stored_as_hashes_and_a_token_can_be_revoked():
    member = person(make_study(), "a")
    secret, token = (
        managing.sign_in_path(member, by=None).split("/")[2],
        issue_token(member.user, name="t"),
    )
    stored = serializers.serialize("json", [*SignInLink.objects.all(), *ApiToken.objects.all()])
    assert secret not in stored and token[3:] not in stored
    client = Client(headers={"Authorization": f"Bearer {token}"})
    [listed] = client.get("/api/v1/tokens/").json()["results"]
    assert client.delete(f"/api/v1/tokens/{listed['id']}/").status_code == 204
    assert client.get("/api/v1/tokens/").status_code == 401


def test_no_link_to_an_account_that_belongs_to_someone_elses_study():
    mine, theirs = make_study(), make_study("theirs")
    researcher, member = person(mine, "r", "researcher"), person(mine, "a")
    issued_before = managing.sign_in_path(member, by=researcher)
    add_member(theirs, name="a", user=member.user)
    with pytest.raises(UserError, match="not yours"):
        managing.sign_in_path(member, by=researcher)
    assert Client().post(issued_before).status_code == 410
    operator = add_member(mine, name="op", user=User.objects.create_superuser("op"))
    with pytest.raises(UserError, match="not yours"):
        managing.sign_in_path(operator, by=researcher)


def test_inviting_a_name_never_opens_another_studys_account():
    assert person(make_study(), "a").user != person(make_study("other"), "a").user


def test_a_reissued_link_shuts_out_whoever_had_the_account():
    study = make_study()
    member = person(study, "a")
    earlier = client_for(member)
    issue_token(member.user, name="left behind")
    Client().post(managing.sign_in_path(member, by=person(study, "r", "researcher")))
    assert earlier.get(LABEL).url.startswith("/sign-in/")
    assert not ApiToken.objects.exists()


def test_wrong_passwords_lock_out_that_name_and_nobody_else():
    for name in ("one", "two"):
        User.objects.create_user(name, password="right horse battery")

    def attempt(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password}).status_code

    assert [attempt("one", "wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert attempt("one", "right horse battery") == 429
    assert attempt("two", "right horse battery") == 302


def test_an_open_link_has_a_cap_and_can_be_revoked():
    study = make_study()
    link = joining.create_link(study, cap=2, by=None)
    replies = [Client().post(joining.path_of(link), {"name": "visitor"}) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [302, 302, 200]
    assert sorted(study.members.values_list("name", flat=True)) == ["visitor", "visitor 2"]
    managing.set_excluded(study.members.first(), True, by=None)
    assert joining.has_room(link)
    joining.revoke_link(link, by=None)
    assert b"not taking more people" in Client().post(joining.path_of(link), {"name": "x"}).content


def arrive(study, query=ARRIVAL, client=None):
    link = study.links.first() or joining.create_link(study, cap=2, prolific=True, by=None)
    client = client or Client()
    return client, client.post(f"/join/{link.code}/{query}")


def code_for(client):
    return client.post("/api/v1/studies/pilot/next/").json().get("code")


def test_a_prolific_id_never_opens_an_existing_account():
    study = make_study()
    client, _ = arrive(study)
    assert arrive(study, client=client)[1].url == LABEL
    stranger, reply = arrive(study)
    assert b"has already joined" in reply.content
    assert stranger.get(LABEL).url.startswith("/sign-in/")
    assert arrive(study, "")[1].status_code == 400


def test_the_next_participant_at_a_shared_computer_gets_their_own_account():
    study = make_study()
    client, _ = arrive(study)
    arrive(study, "?PROLIFIC_PID=other", client)
    assert client.get("/api/v1/studies/pilot/me/").json()["name"] == "participant 2"


def test_prolific_codes():
    study = make_study(consent_text="Yes?", labels_per_person=2, **CODES)
    client, _ = arrive(study)
    assert code_for(client) is None
    client.post(f"{LABEL}consent/", {"agreed": "no"})
    assert code_for(client) == "NO_CONSENT"
    client.post(f"{LABEL}consent/", {"agreed": "yes"})
    assert len(work_through(study.members.get())) == 2
    assert client.post("/api/v1/studies/pilot/next/").json()["return_url"].endswith("?cc=FINISHED")
    second, _ = arrive(study, "?PROLIFIC_PID=second")
    assert b"cc=FULL" in arrive(study, "?PROLIFIC_PID=third")[1].content
    study.members.filter(name="participant 2").update(practice_passed=False)
    assert code_for(second) == "SCREENED_OUT"
