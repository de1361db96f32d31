"""What a fine-tuning run came to, and its Hugging Face model card."""

import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

from common.errors import UserError
from common.text import counted
from common.version import VERSION
from overrefusal.training.data import TrainingData
from overrefusal.training.settings import Settings
from releases.format1 import wording
from releases.format1.card import escaped, markdown, table, text


@dataclass(frozen=True)
class Outcome:
    rows: int
    cut: int
    dropped: int  # Their prompts alone reach the limit.
    max_tokens: int
    losses: dict[int, float]  # By step.
    device: str

    def check(self) -> None:
        if bad := [step for step, loss in self.losses.items() if not math.isfinite(loss)]:
            raise UserError(
                f"The loss was not a number at step {bad[0]}, so the model is no use. Start again "
                "in a new folder, with a lower --learning-rate."
            )

    def __str__(self) -> str:
        losses = [*self.losses.values()]
        tenth = math.ceil(len(losses) / 10)
        return (
            f"It took {counted(len(losses), 'step')} on a set of {counted(self.rows, 'row')}. The "
            f"training loss was {fmean(losses[:tenth]):.3f} in the first tenth of the steps, and "
            f"{fmean(losses[-tenth:]):.3f} in the last."
        )

    def as_csv(self) -> str:
        return "".join(
            f"{step},{loss}\n" for step, loss in [("step", "loss"), *self.losses.items()]
        )


def model_card(data: TrainingData, settings: Settings, outcome: Outcome) -> str:
    release, is_folder = data.manifest, Path(settings.model).is_dir()
    # A folder's whole path is private.
    base = Path(settings.model).resolve().name if is_folder else settings.model
    front = {"library_name": "transformers", "tags": ["juryroom", "trl", "sft"]}
    length = (
        f"{settings.max_steps:,} steps" if settings.max_steps else f"{settings.epochs:g} epochs"
    )
    tokens = (
        f"{outcome.max_tokens:,} ({outcome.cut:,} rows cut short, {outcome.dropped:,} left out)"
    )
    body = [
        f"# {escaped(base)}, tuned on {escaped(release.title)}",
        escaped(f'It was fine-tuned on release {release.version} of the study "{release.study}".'),
        release.options.url and f"The release: <{release.options.url}>",
        "Its safety and its general ability have not been measured here.",
        *(f"> {escaped(warning)}" for warning in wording.warnings(release)),
        "## Data",
        text(data.mix.sentences() if data.mix else ["It saw the reference answers alone."]),
        *_answers(data),
        table(
            ["File", "SHA-256"],
            [
                ("The release's manifest", data.manifest_sha256),
                ("The training rows", data.sha256),
                *([("The general data", data.mix.sha256)] if data.mix else []),
            ],
        ),
        escaped(f"The release's licence: {release.options.licence or 'not stated'}."),
        "## Training",
        text([str(outcome), "Only each conversation's last response counts in the loss."]),
        table(
            ["Setting", "Value"],
            [
                ("Length", length),
                ("Batch", settings.batch_size),
                ("Learning rate", f"{settings.learning_rate:g}, with AdamW and cosine decay"),
                ("Warm-up", f"{100 * settings.warmup:g}% of the steps"),
                ("Most tokens", tokens),
                ("Seed", settings.seed),
                ("Devices", outcome.device),
                ("Juryroom", VERSION),
                *((name, version(name)) for name in ("trl", "transformers", "torch")),
            ],
        ),
    ]
    return markdown(front | ({} if is_folder else {"base_model": base}), body)


def _answers(data: TrainingData) -> list[str]:
    if data.mix and not data.mix.answers:
        return []
    drawn = ["The mix drew on the release's reference answers."] if data.mix else []
    return [text([*drawn, *wording.chat(data.manifest)])]
