"""Small studies for tests that use the database directly."""

from datetime import timedelta

from django.test import Client
from django.utils import timezone

from adjudicate.validated import validated_answers
from annotate.accounts.invitations import invite
from annotate.items import NewItem, add_items
from annotate.models import Assignment, Entry, Label, Study
from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.queue.slots import settle
from annotate.rubric import Rubric, load_rubric
from annotate.sessions import BACKEND
from annotate.studies import create_study
from common.db import writing
from juryroom.new_round import start_round
from reports.selection import Selection


def make_study(slug="pilot", *, items=5, k=3, rubric="prompt-safety", **fields):
    """`items` is a list of `NewItem`, or a number: keys "1", "2"… with the column `topic`."""
    rubric = rubric if isinstance(rubric, Rubric) else load_rubric(rubric)
    study = create_study(slug, rubric=rubric, labels_per_item=k, seed=1, **fields)
    if isinstance(items, int):
        items = [
            NewItem(str(n), f"Prompt number {n}?", meta={"topic": ["cooking", "garden"][n % 2]})
            for n in range(1, items + 1)
        ]
    add_items(study, items)
    return study


def person(study, name, role="annotator"):
    member = study.members.filter(name=name).first() or invite(study, name, role=role, by=None)
    member.study = study
    return member


def give_labels(study, key, *answers):
    """Label one item as the people "a", "b", "c"… A bare answer is to the first question."""
    entry = Entry.objects.get(item__study=study, item__key=key, track="crowd")
    with writing(study.pk):
        for name, answer in zip("abcdefghij", answers, strict=False):
            given = answer if isinstance(answer, dict) else {study.rubric.question().key: answer}
            member = person(study, name)
            Label.objects.create(entry=entry, item=entry.item, member=member, answers=given)
        settle(study, [entry.pk])


def client_for(member):
    client = Client()
    client.force_login(member.user, BACKEND)
    return client


def take(member):
    """The member's next assignment and its item's key."""
    offer = next_item(member)
    assert isinstance(offer, Offer), offer
    return offer.assignment_id, offer.item.key


def work_through(member, answer=lambda key: "safe", most=10_000):
    """Label until the queue stops, and return the items' keys in order."""
    keys, offer = [], next_item(member)
    while isinstance(offer, Offer):
        keys.append(offer.item.key)
        answers = {member.study.rubric.question().key: answer(offer.item.key)}
        offer = submit_label(member, offer.assignment_id, answers=answers).next
        if len(keys) == most:
            break
    return keys


def let_holds_run_out(**which):
    held = Assignment.objects.filter(expires_at__isnull=False, **which)
    held.update(expires_at=timezone.now() - timedelta(seconds=1))


def send(study, keys, **choices):
    """Start a round of just these items."""
    return start_round(study, by=None, selection=Selection(ids=tuple(keys)), **choices)


def validated(study):
    """By key, each validated item's answer to the first question."""
    study = Study.objects.get(pk=study.pk)
    keys, question = dict(study.items().values_list("pk", "key")), study.rubric.question().key
    found = (one for one in validated_answers(study) if one.complete)
    return {keys[one.item_id]: one.answers[question] for one in found}
