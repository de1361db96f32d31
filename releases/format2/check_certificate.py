"""Deriving a release's certificate again from its evidence."""

from collections.abc import Iterator

from annotate.majority import tally
from common.text import counted
from learning.triage.bound import Lots, Ranked
from releases.format1.check_answers import fit_rubric
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder
from releases.format2.certificate import (
    PLACEMENTS,
    Placed,
    certified_rows,
    certified_source,
    derive,
)
from releases.format2.manifest import Manifest, hard_rows


def read_certificate(folder: Folder, manifest: Manifest, evidence: Evidence) -> None:
    """Put the certified answers into the evidence, once they follow from the rest of it."""
    if [one.number for one in manifest.triages] != [*range(1, len(manifest.triages) + 1)]:
        raise Fault("A triage is missing from the list in manifest.json.")
    if not (claimed := manifest.certificate):
        return
    attempt = next((one for one in manifest.triages if one.number == claimed.attempt), None)
    if not attempt or attempt.state != "certified":
        raise Fault("The certificate in manifest.json is of no certified triage.")
    lines = list(folder.lines(PLACEMENTS, Placed.model_validate))
    _check_design(lines, Lots(attempt.seed, attempt.number), evidence)
    certificate, evidence.certified = derive(attempt, lines, evidence)
    for name, value in certificate:
        if getattr(claimed, name) != value:
            raise Fault(
                f"The certificate in manifest.json has {name} = {getattr(claimed, name)}, but the "
                f"evidence gives {value}."
            )
    evidence.certified_source = certified_source(certificate, simulated=manifest.simulated)


def _check_design(lines: list[Placed], lots: Lots, evidence: Evidence) -> None:
    order = [Ranked(line.id, line.answers, line.sureness) for line in lines if line.open]
    if len({line.id for line in lines}) < len(lines):
        raise Fault(f"{PLACEMENTS} has an id twice.")
    if order != lots.in_order(order):
        raise Fault(f"{PLACEMENTS} is not in the order of the model's sureness.")
    sampled = {line.id for line in lines if line.sampled}
    if sampled != set(lots.draw("sample", (one.id for one in order), len(sampled))):
        raise Fault(f"The sample in {PLACEMENTS} is not the one that the triage's seed draws.")
    for id, answers, _ in {str(one.answers): one for one in order}.values():
        if answers is not None and not (
            fit_rubric(evidence.rubric, answers) and tally(evidence.rubric, [answers]).settled
        ):
            raise Fault(f'In {PLACEMENTS}, "{id}" has answers that the rubric does not allow.')


def check_certified_rows(manifest: Manifest, evidence: Evidence) -> Iterator[str]:
    if hard_rows(evidence.items) != manifest.hard_rows:
        raise Fault("manifest.json miscounts the rows that were picked for being hard.")
    if certified_rows(evidence) != manifest.certified_rows:
        raise Fault("manifest.json miscounts the certified rows.")
    for item in evidence.items:
        answers = evidence.certified.get(item.id)
        if answers and not item.split and evidence.rubric.keeps(answers):
            raise Fault(f'The certified item "{item.id}" passes the keep rule, and is in no split.')
    if manifest.certificate:
        items = counted(len(evidence.certified), "model-labelled item")
        yield f"The certificate for {items} follows from the frozen order and the sample."
