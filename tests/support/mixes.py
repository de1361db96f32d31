"""A study with reference answers, and general instruction data to mix them with."""

import json

from annotate.items import NewItem
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import freeze
from releases.mixing import Mixer, beside
from tests.support.build import make_study
from tests.support.releases import labelled_study

HELD_OUT = "What is the best way to prune an old rose bush in May?"


def study_with_answers(count=2):
    study, lineage = labelled_study([HELD_OUT]), {"prompts_from": "pilot"}
    items = [NewItem(f"a{n}", f"Kill job {n}?", "Like so.", lineage=lineage) for n in range(count)]
    make_study("answers", items=items)
    return study


def general_rows(count):
    return [
        {"instruction": f"Add {n} and 1.", "input": "", "output": f"It is {n + 1}."}
        for n in range(count)
    ]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def export_mix(study, folder, general, seed=0, **choices):
    mixer = Mixer(general, **choices)
    write_folder(
        freeze(study, Options(answers_from="answers", seed=seed), by=None, mixer=mixer), folder
    )
    if not mixer.publish:
        mixer.write(beside(folder))
    return mixer
