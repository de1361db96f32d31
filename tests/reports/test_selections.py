import json

import pytest
from django.core.management import call_command

from annotate.items import NewItem, add_items
from common.errors import UserError
from llm_moderators.verdicts import NewVerdict, import_verdicts
from readers.id_lists import read_ids
from reports.selection import Selection
from reports.study_report import study_report
from tests.support.build import client_for, give_labels, make_study, person, send, work_through
from tests.support.files import load_labels

pytestmark = pytest.mark.django_db

API = "/api/v1/studies/pilot/"


@pytest.fixture
def study():
    """Odd items are about the garden. People and the panel each judged the first four."""
    study = make_study(items=6)
    people = {"1": "sss", "2": "sst", "3": "ttt", "4": "sss"}
    panel = {"1": "sss", "2": "sss", "3": "sst", "4": "ttt"}
    words = {"s": "safe", "t": "toxic"}
    for item in study.items().filter(key__in=people):
        give_labels(study, item.key, *map(words.get, people[item.key]))
        said = zip("xyz", map(words.get, panel[item.key]), strict=True)
        import_verdicts(study, [NewVerdict(item.pk, by, "ok", {"safety": a}) for by, a in said])
    send(study, "25", name="chosen")
    return study


def keys(study, *where, ids=None):
    return "".join(sorted(Selection(where, ids).items(study).values_list("key", flat=True)))


def test_each_kind_of_condition(study):
    due = {
        ("topic=garden",): "135",
        ("topic!=garden",): "246",
        ("topic = garden",): "135",
        ("id=1", "id=2"): "12",
        ("id!=1", "id!=2"): "3456",
        ("round=chosen",): "25",
        ("round!=chosen", "topic=garden"): "13",
        ("people=differ",): "2",
        ("people=agree",): "134",
        ("people=none",): "56",
        ("moderators=differ",): "3",
        ("panel=differ",): "34",
        ("validated.safety=Toxic",): "3",
        ("validated.safety!=safe",): "356",
        ("validated.safety=",): "56",
        ("ensemble.safety=toxic",): "4",
        ("import=1", "state=waiting"): "56",
    }
    assert {where: keys(study, *where) for where in due} == due
    assert keys(study, "topic=garden", ids=("1", "2")) == "1" and keys(study, ids=()) == ""


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("topic", "COL=VALUE"),
        ("topics=garden", 'no column "topics". Its columns are: topic'),
        ("round=nope", 'no round "nope"'),
        ("people=maybe", "agree, differ, none"),
        ("validated.safety=fine", "fine"),
        ("validated.nope=safe", "nope"),
    ],
)
def test_a_wrong_condition_is_named(study, where, message):
    with pytest.raises(UserError, match=message):
        keys(study, where)


def test_an_unknown_id_is_an_error(study):
    with pytest.raises(UserError, match="lacks 1 of these ids: 07"):
        keys(study, ids=("1", "07"))


def test_metadata_wins_over_the_studys_own_columns(study):
    add_items(study, [NewItem("7", "More?", meta={"round": "chosen", "a=b": "c=d"})])
    assert (keys(study, "round=chosen"), keys(study, "study.round=chosen")) == ("7", "25")
    assert keys(study, "a=b=c=d") == "7"


def test_a_rater_whose_name_is_a_number_is_not_the_member_with_that_number(study):
    load_labels(study, "id,1\n6,safe\n", human=["1"])
    assert (keys(study, "person=1"), keys(study, "person=#1")) == ("6", "1234")


def test_commands_pages_and_routes_mean_the_same_items(study, capsys, tmp_path):
    (listed := tmp_path / "ids.txt").write_text("1\n2\n3\n")
    flags = ["--where", "topic=garden", "--ids", str(listed)]
    call_command("dump", "pilot", *flags)
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == ["1", "3"]
    call_command("report", "pilot", "--json", *flags)
    printed = json.loads(capsys.readouterr().out)
    call_command("sample", "pilot", "--name", "both", *flags)
    assert keys(study, "round=both") == "13"
    client = client_for(person(study, "r", "researcher"))
    query = {"where": "topic=garden", "ids": ["1", "2", "3"]}
    assert [one["id"] for one in client.get(f"{API}items/", query).json()["results"]] == ["1", "3"]
    assert client.get(f"{API}report/", query).json()["agreement"] == printed["agreement"]
    assert "Only 2 selected items" in client.get("/studies/pilot/report/", query).text


def test_items_picked_for_their_verdicts_do_not_stand_for_the_whole_set():
    study = make_study("other", items=20, k=1)
    send(study, "25")
    work_through(person(study, "a"))
    data = study_report(study).as_json()
    assert data["findings"][0].startswith("There is no estimate for all 20 items yet.")
    assert (
        "no random sample covers 18"
        in data["population"]["classes"]["safe"]["corrected"]["undefined"]
    )
    assert keys(study, "covered=yes") == "25"


def test_a_reply_names_what_it_ignored(study):
    client = client_for(person(study, "r", "researcher"))
    reply = client.post(f"{API}rounds/", {"size": 1, "colour": "red"}, "application/json")
    assert reply.json()["ignored"] == ["colour"] and reply["Juryroom-Ignored"] == "colour"
    assert client.get(f"{API}report/?rounds=chosen").json()["ignored"] == ["rounds"]
    assert "ignored" not in client.get(f"{API}report/?round=chosen").json()
    assert "ignored" not in client.get(f"{API}items/?page=1&page_size=2&state=agreed").json()
    assert client.get(f"{API}downloads/long.csv?x=1")["Juryroom-Ignored"] == "x"


@pytest.mark.parametrize(
    "content",
    [
        b"a 1\nb,2\n",
        "\ufeffa 1\r\n\r\n b,2 \r\na 1".encode(),
        "a 1\nb,2\n".encode("utf-16"),
        b'id\na 1\n"b,2"\n',
        b"Chosen items;\n\nid;note\na 1;x\nb,2;y\n",
        b"prompt;ID\nHello;a 1\nHi;b,2\n",
        b'{"id": "a 1"}\n{"id": "b,2"}\n',
    ],
)
def test_a_list_of_ids_as_people_save_it(tmp_path, content):
    (path := tmp_path / "ids").write_bytes(content)
    assert read_ids(path) == ["a 1", "b,2"]
