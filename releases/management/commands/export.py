import gc
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from annotate.backlog import steady
from annotate.models import Study
from annotate.studies import find_study
from common.commands import JuryroomCommand, read_share
from common.errors import UserError
from common.text import storable
from releases.archive import check_free, find_release, write_folder
from releases.contents import TrainingFile
from releases.format1 import wording
from releases.format1.manifest import Counts
from releases.format2.options import Options, read_options
from releases.format2.wording import audit_result
from releases.freezing import freeze
from releases.models import Release
from releases.preview import preview
from releases.same_rows import audits_of
from reports.selection import Selection, add_selection_flags

if TYPE_CHECKING:
    from releases.mixing import Mixer


class Command(JuryroomCommand):
    help = "Freeze a release of the validated items, and write it to a new folder."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("study", metavar="STUDY")
        add("folder", metavar="DIR", type=Path, nargs="?")
        add("--preview", action="store_true", help="show what would be released; freeze nothing")
        add("--release", type=int, metavar="N", help="write this earlier version again")
        add_selection_flags(parser)
        add = parser.add_argument_group("choosing").add_argument
        add("--size", type=int, metavar="N", help="at most this many test items")
        add("--balance-by", metavar="COL", help="equally many for each value of a column or answer")
        add("--keep-all", action="store_true", default=None, help="do not apply the keep rule")
        add("--seed", type=int, metavar="S", help="for every random choice (default 0)")
        add("--near-duplicates", action="store_true", default=None, help="remove these too")
        add("--similarity", type=float, metavar="J", help="what is near: 0.5 to 1 (default 0.7)")
        add("--model-column", metavar="COL", help='names who responded (default "model")')
        add("--overlap", type=Path, metavar="FILE", help="remove prompts like this training file's")
        add("--overlap-column", metavar="COL", help="that file's prompts or messages")
        add("--leave-out", action="append", metavar="COL", help="a column not to publish")
        add("--publish", action="append", metavar="COL", help="although it seems to name people")
        add = parser.add_argument_group("more splits").add_argument
        add("--validation", type=int, metavar="N", help="a validation split of this size")
        add("--train", action="store_true", default=None, help="the rest, model-labelled")
        add("--answers-from", metavar="STUDY", help="write its reference answers in chat format")
        add("--reasoning", action="store_true", default=None, help="with their reasoning")
        add = parser.add_argument_group("a training mix, in DIR-mix.jsonl").add_argument
        add("--mix", type=Path, metavar="FILE", help="general instruction data to blend in")
        add("--mix-share", metavar="SHARE", help="how much of the mix is general (default 0.9)")
        add("--mix-prompt", action="append", metavar="COL", help="its prompts or conversations")
        add("--mix-response", metavar="COL", help="its responses")
        add("--publish-mix", action="store_true", help="put the mix in the release instead")
        add = parser.add_argument_group("evaluation tools").add_argument
        add("--tasks", action="store_true", default=None, help="for Inspect, lm-eval and promptfoo")
        add("--judge-from", metavar="STUDY", help="give Inspect's task this response study's judge")
        add("--judge", metavar="NAME", help="which one, if it has several")
        add = parser.add_argument_group("the card").add_argument
        add("--title", metavar="TEXT", help="by default the study's")
        add("--licence", "--license", metavar="ID", help="such as cc-by-4.0")
        add("--creator", metavar="TEXT", help="who publishes it")
        add("--url", metavar="URL", help="where it will be published")
        add("--credits", metavar="TEXT", help="where the items and labels come from")

    def run(self, **given: Any) -> None:
        gc.set_threshold(100_000)  # A large study is a million small objects, with no cycles.
        study, folder = find_study(given["study"]), given["folder"]
        options = read_options(**{name: given[name] for name in Options.model_fields})
        selection = Selection.from_flags(given)
        if options.overlap_column and not given["overlap"]:
            raise UserError("--overlap-column is a column of the file that --overlap names.")
        if given["release"] is not None and (
            options.model_fields_set or given["overlap"] or given["preview"] or selection
        ):
            raise UserError("A frozen release never changes, so --release takes no other option.")
        mixer = _mixer(given, options)
        with given["overlap"].open("rb") if given["overlap"] else nullcontext() as file:
            training = file and TrainingFile(file, storable(given["overlap"].name))
            if given["preview"]:
                self._preview(study, options, training, selection, mixer)
                return
            if folder is None:
                raise UserError("Name the folder to write, or give --preview.")
            check_free(folder)
            apart = _place_for_mix(folder) if mixer and not mixer.publish else None
            if given["release"] is None:
                release = freeze(
                    study,
                    options,
                    by=None,
                    training=training,
                    selection=selection,
                    mixer=mixer,
                    tell=self.note,
                )
            else:
                release = find_release(study, given["release"])
                if mixer:
                    mixer = _mixed_again(release, mixer.path)
        self._write(release, folder)
        if mixer and apart:
            mixer.write(apart)
            self.say(f"Wrote the mix to {apart}. It is no part of the release.")

    def _write(self, release: Release, folder: Path) -> None:
        try:
            write_folder(release, folder)
        except (OSError, UserError):
            again = f"juryroom export {release.study.slug} DIR --release {release.version}"
            self.note(f"The release is frozen, but was not written. Try again with: {again}")
            raise
        manifest = release.manifest
        self._funnel(manifest)
        self.say(f"Wrote release {release.version} of {manifest.study} to {folder}.")
        for line in [*wording.summary(manifest), *audit_result(manifest, audits_of(release))]:
            self.say(line)
        if mix := getattr(manifest, "mix", None):
            self.say(" ".join(mix.sentences()))
        if manifest.simulated:
            self.say(wording.SIMULATED)
        if not manifest.options.licence:
            self.note("The card states no licence. Give one with --licence before publishing.")
        if columns := [column.key for column in manifest.columns if column.holds == "meta"]:
            self.note(f"Metadata published: {', '.join(columns)}. --leave-out COL withholds one.")

    def _preview(
        self,
        study: Study,
        options: Options,
        training: TrainingFile | None,
        selection: Selection,
        mixer: "Mixer | None",
    ) -> None:
        with steady(study):
            found = preview(
                study, options, by=None, training=training, selection=selection, mixer=mixer
            )
        self._funnel(found)
        for notice in found.notices:
            self.note(notice)
        if found.problem:
            raise UserError(found.problem)

    def _funnel(self, counts: Counts) -> None:
        self.say(f"{counts.imported:>9,}  Imported")
        for row in counts.funnel:
            self.say(f"{-row.removed:>9,}  {row.title}")
        for split, size in counts.sizes:
            self.say(f"{size:>9,}  In the {split} split")
        if counts.chat:
            self.say(f"{counts.chat.rows:>9,}  Reference answers")


def _mixer(given: dict[str, Any], options: Options) -> "Mixer | None":
    more = any(given[name] for name in ("mix_share", "mix_prompt", "mix_response", "publish_mix"))
    if more and given["release"] is not None:
        raise UserError("A frozen release's mix never changes. Give --mix FILE alone.")
    if more and not given["mix"]:
        raise UserError("The choices for a mix need --mix FILE.")
    if not given["mix"]:
        return None
    if not options.answers_from and given["release"] is None:
        raise UserError("A mix is of reference answers. Name their study with --answers-from.")
    from releases.mixing import USUAL_SHARE, Mixer

    share = read_share(given["mix_share"]) if given["mix_share"] else USUAL_SHARE
    columns = given["mix_prompt"] or [], given["mix_response"] or ""
    return Mixer(given["mix"], share, *columns, publish=given["publish_mix"])


def _place_for_mix(folder: Path) -> Path:
    from releases.mixing import beside

    if (place := beside(folder)).exists():
        raise UserError(f"{place} already exists, and is never overwritten. Name a new folder.")
    return place


def _mixed_again(release: Release, general: Path) -> "Mixer":
    """From a scratch copy, so that the wrong file leaves nothing behind."""
    from releases.mixing import blend_again

    with TemporaryDirectory(prefix="juryroom-release-") as scratch:
        write_folder(release, copy := Path(scratch) / "release")
        return blend_again(copy, general)
