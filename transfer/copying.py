"""A new study with another's set-up, and none of its people, answers or items to judge."""

from django.contrib.auth.models import User

from annotate.history import record
from annotate.items import NewItem, add_items
from annotate.models import Study
from annotate.rounds.known_items import Known, known_items, set_purpose
from annotate.studies import SETTINGS, create_study
from common.db import writing
from llm_moderators.panels import save_moderator, set_second_look, set_votes
from llm_moderators.verdicts import moderators, responder

# Prolific's codes belong to one study there, and columns to the items that stay behind.
_NOT_COPIED = {"title", "shown_columns", "opt_out_column"}


def copy_setup(source: Study, slug: str, *, title: str = "", owner: User | None = None) -> Study:
    """The rubric, settings, panel, and the gold, practice and example items."""
    with writing(lock=0):
        source.refresh_from_db()
        names = [name for name in SETTINGS if name not in _NOT_COPIED and "code_" not in name]
        study = create_study(
            slug,
            title=title,
            rubric=source.rubric,
            labels_per_item=source.main_round.labels_per_item,
            owner=owner,
            simulated=source.simulated,
            **{name: getattr(source, name) for name in names},
        )
        by = study.members.first()
        record(study, f"copied the set-up of {source.slug}", by=by)
        _copy_known_items(source, study)
        for judge in moderators(source):
            if not judge.is_imported:
                set_votes(study, save_moderator(study, judge.spec, by=by), judge.votes, by=by)
        if second := responder(source):
            set_second_look(study, second.spec, by=by)
    return study


def _copy_known_items(source: Study, study: Study) -> None:
    # Their own ids could clash with those of the items that the new study will get.
    originals = {f"known-{item.number}": item for item in known_items(source)}
    copies = [NewItem(key, i.prompt, i.response, turns=i.turns) for key, i in originals.items()]
    add_items(study, copies, batch=False)
    for copy in study.all_items():
        original = originals[copy.key]
        answers = source.versions().still_offered(original.expected or {}, source.rubric_version)
        known = Known(copy, answers, original.explanation, partial=True)
        set_purpose(study, original.purpose, [known], by=None)
