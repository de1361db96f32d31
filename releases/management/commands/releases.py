from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from releases.archive import find_release
from releases.changes import compare
from releases.format1 import wording
from releases.format2.wording import audit_result
from releases.same_rows import audits_by_release


class Command(JuryroomCommand):
    help = "List a study's releases, or show what changed between two."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("--diff", type=int, nargs=2, metavar=("OLD", "NEW"))

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        if options["diff"]:
            changes = compare(*(find_release(study, version) for version in options["diff"]))
            for line in changes.summary:
                self.say(line)
            for row in changes.rows:
                self.say(f"{row.kind:<9}{row.id}: {row.before} → {row.after}")
            return
        find_release(study)
        releases = list(study.releases.order_by("version"))
        for release, audits in zip(releases, audits_by_release(study, releases), strict=True):
            manifest = release.manifest
            self.say(
                f"{release.version:>3}  {manifest.created_at:%Y-%m-%d}  "
                f"{wording.summary(manifest)[0]} {audit_result(manifest, audits)[0]}"
            )
