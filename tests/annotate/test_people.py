import csv
import io

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from annotate.models import Label
from annotate.people import managing
from annotate.people.workload import payment_csv, workloads
from common.errors import UserError
from tests.support.build import client_for, give_labels, make_study, person, work_through

pytestmark = pytest.mark.django_db


def test_agreement_is_with_the_others_alone():
    study = make_study()
    give_labels(study, "1", "safe", "safe", "toxic")
    give_labels(study, "2", "safe", "safe", "safe")
    assert [tuple(load.agreement) for load in workloads(study)] == [(1, 1), (1, 1), (1, 2)]


def test_flags_for_rushing_and_for_one_answer():
    study = make_study(items=30, k=4)
    for name, seconds in {"a": 9, "b": 10, "rusher": 2, "same": 8}.items():
        member = person(study, name)
        work_through(
            member, lambda key, n=name: "toxic" if int(key) % 2 and n != "same" else "safe"
        )
        member.labels.update(seconds=seconds)
    assert [load.flags for load in workloads(study)] == [[], [], ["rushing"], ["always one answer"]]


def test_one_answer_is_no_fault_where_everyone_gives_it():
    study = make_study(items=30)
    for name in "abc":
        work_through(person(study, name))
    Label.objects.update(seconds=5)
    assert not any(load.flags for load in workloads(study))


def test_the_payment_file_caps_idle_time_and_keeps_names_inert():
    study = make_study(items=2)
    work_through(person(study, "=cmd"))
    Label.objects.update(seconds=10**6)
    [row] = csv.DictReader(io.StringIO(payment_csv(study)))
    assert (row["name"], row["labels"], row["minutes"]) == ("'=cmd", "2", "60.0")


def test_erasing_leaves_the_labels_and_no_trace_of_the_person():
    study = make_study()
    member = person(study, "telltale")
    member.prolific = {"PROLIFIC_PID": "telltale-pid"}
    member.save()
    work_through(member)
    managing.sign_in_path(member, by=None)
    managing.pause(member, by=None)
    managing.erase(member, by=None)
    everything = io.StringIO()
    call_command("dumpdata", stdout=everything)
    assert "telltale" not in everything.getvalue()
    assert Label.objects.filter(counted=True, member__name="rater-001").count() == 5
    assert not User.objects.exists()


def test_a_study_keeps_its_last_researcher():
    researcher = person(make_study(), "r", "researcher")
    with pytest.raises(UserError, match="needs a researcher"):
        managing.set_role(researcher, "annotator", by=researcher)
    with pytest.raises(UserError, match="needs a researcher"):
        managing.erase(researcher, by=researcher)


def test_inviting_several_is_all_or_nothing():
    study = make_study()
    client = client_for(person(study, "r", "researcher"))
    form = {"action": "invite", "role": "annotator", "names": "new\nr"}
    assert b"already has someone called" in client.post("/studies/pilot/people/", form).content
    assert study.members.count() == 1
