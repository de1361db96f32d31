from argparse import ArgumentParser
from typing import Any

from annotate.models import Study
from annotate.people.members import find_member
from annotate.studies import find_study
from common.commands import JuryroomCommand, read_share
from common.errors import UserError
from common.text import counted
from releases import audit_results, audits
from releases.archive import find_release
from releases.format1.funnel import SPLITS
from releases.format1.manifest import percent
from releases.format2 import wording
from releases.freezing import attach_audit


class Command(JuryroomCommand):
    help = "Start, finish or list blind audits of a study's releases."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--target", metavar="SHARE", help="start an audit for at most this share wrong: 5%%")
        add("--finish", action="store_true", help="attach the result as the next version")
        add("--abandon", action="store_true", help="stop it; every later card will list it")
        add = parser.add_argument_group("with --target").add_argument
        add("--release", type=int, metavar="N", help="by default the newest")
        add("--split", choices=SPLITS, default="test")
        add("--errors", type=int, default=0, metavar="K", help="room for this many errors")
        add("--sequential", action="store_true", help="stop as soon as the evidence suffices")
        add(
            "--auditor",
            action="append",
            default=[],
            metavar="NAME",
            help="by default anyone; without --target, adds one to the open audit",
        )
        add("--plan", action="store_true", help="give the sample size, and start nothing")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        if options["target"] is not None:
            self._start(study, options)
        elif options["auditor"] and (audit := audits.open_audit(study)):
            people = [find_member(study, name) for name in options["auditor"]]
            audits.add_auditors(audit, people, by=None)
            self.say(f"They may take part in audit {audit.number}.")
            self._warn(study)
        elif any(options[name] for name in ("plan", "release", "errors", "auditor", "sequential")):
            raise UserError("Give the target too, as in --target 5%.")
        elif options["finish"] or options["abandon"]:
            self._close(study, finish=options["finish"])
        else:
            self._list(study)

    def _start(self, study: Study, options: dict[str, Any]) -> None:
        release = find_release(study, options["release"])
        design = {name: options[name] for name in ("errors", "split", "sequential")}
        design["target"] = target = read_share(options["target"])
        size = audits.plan_audit(release, **design)
        rule = f" and find no more than {counted(design['errors'], 'error')}"
        if design["sequential"]:
            most = audits.most_rows(release, target=target, split=design["split"])
            rule = f" if none is wrong, and up to {most:,} if some are"
        self.say(
            f"To show at most {percent(target)} wrong in release {release.version}, audit "
            f"{counted(size, 'item')}{rule}."
        )
        if not options["plan"]:
            people = [find_member(study, name) for name in options["auditor"]]
            audit = audits.start_audit(release, by=None, people=people, **design)
            self.say(f"Started audit {audit.number}. Its items are on the labelling page.")
            self._warn(study)

    def _close(self, study: Study, *, finish: bool) -> None:
        if not (audit := audits.open_audit(study)):
            raise UserError(f"{study.slug} has no open audit. Start one with --target 5%.")
        if not finish:
            audits.abandon_audit(audit, by=None)
            self.say(f"Abandoned audit {audit.number}. Every later card will list it.")
            return
        release = attach_audit(audit, by=None)
        for line in wording.audit_result(release.manifest):
            self.say(line)
        self.say(f"Write it out with: juryroom export {study.slug} DIR --release {release.version}")

    def _list(self, study: Study) -> None:
        for one in (found := audit_results.summaries(study)):
            errors = "" if one.errors is None else f", {counted(one.errors, 'error')}"
            self.say(
                f"Audit {one.number} of release {one.release} ({one.split}): {one.state}. "
                f"{one.done:,} of {one.size:,} done{errors}; target {one.target_text}, "
                f"bound {one.bound_text}."
            )
        if not found:
            self.say(f"{study.slug} has had no audit. Start one with --target 5%.")
        self._warn(study)

    def _warn(self, study: Study) -> None:
        if (audit := audits.open_audit(study)) and (stuck := audits.without_auditor(audit)):
            self.note(
                f"Nobody {'named' if audit.round.people else 'in the study'} may audit "
                f"{counted(stuck, 'item')}. "
                "Invite someone who has neither labelled nor ruled"
                + (", and add them with --auditor." if audit.round.people else ".")
            )
