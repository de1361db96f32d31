"""How far a tuned model is from its base at each token of given refusals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from tqdm import tqdm

from common.errors import UserError
from common.text import counted
from overrefusal.training.loading import context_of, load_model, load_tokenizer
from readers.exchanges import Exchange
from reports.document.blocks import Bar, Document, Figure, Finding, Intervals, Section, Table
from reports.stats.estimate import Estimate


@dataclass(frozen=True)
class Depth:
    tuned: str
    base: str
    divergences: list[list[float]]  # For each refusal and each of its first tokens, in nats.

    @property
    def positions(self) -> list[Estimate]:
        longest = max(map(len, self.divergences))
        return [_mean([one[n] for one in self.divergences if n < len(one)]) for n in range(longest)]

    def as_json(self) -> dict[str, Any]:
        positions = [{"position": n, **one.as_json()} for n, one in enumerate(self.positions, 1)]
        found = {"refusals": len(self.divergences), "positions": positions}
        return {"tuned": self.tuned, "base": self.base, **found}

    def as_document(self) -> Document:
        positions, headings = self.positions, ("Token", "KL divergence in nats")
        figures = [Figure(one, "coefficient") for one in positions]
        title = "Divergence from the base model at each token of a refusal"
        note = (
            "KL(tuned ‖ base) of the next token, as a mean over the refusals that are that long. "
            "The intervals are Student's, for refusals like these, and are too narrow with few."
        )
        bars = [Bar(str(n), one) for n, one in enumerate(positions, 1)]
        rows: Any = [[str(n), one, one.estimate.n] for n, one in enumerate(figures, 1)]
        table = Table("depth-table", title, [*headings, "Refusals"], rows, note)
        return Document(
            title="Alignment depth",
            subtitle=f"{counted(len(self.divergences), 'refusal')} · 95% intervals",
            findings=[
                Finding(
                    f"The divergence is {figures[0]} at the first token, and {figures[-1]} at "
                    f"token {len(figures)}.",
                    "If it fades after a few tokens, tuning changed little but how refusals open.",
                )
            ],
            overview=[Intervals("depth", title, bars, "coefficient", note, headings)],
            sections=[Section("positions", "By position", [table])],
            conditions=f"Tuned: {self.tuned}. Base: {self.base}.",
        )


def measure_depth(tuned: str, base: str, refusals: Sequence[Exchange], *, tokens: int) -> Depth:
    """Both models read the very same tokens, in the tuned one's chat format."""
    import torch

    tokenizer = load_tokenizer(tuned)
    _check_vocabularies(tokenizer.get_vocab(), load_tokenizer(base).get_vocab())
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    models = [load_model(name).to(device).eval() for name in (tuned, base)]
    room = min(filter(None, map(context_of, models)), default=None)
    inputs = [_tokens_of(one, tokenizer, tokens, room) for one in refusals]
    divergences = []
    for asked, answer in tqdm(inputs, unit="refusal", disable=None):
        ids = torch.tensor([asked + answer[:-1]], device=device)
        with torch.inference_mode():
            logits = [model(ids).logits[0, -len(answer) :].cpu().double() for model in models]
        width = min(one.shape[-1] for one in logits)  # Either may be padded with unused tokens.
        ours, theirs = (one[:, :width].log_softmax(-1) for one in logits)
        divergences.append((ours.exp() * (ours - theirs)).sum(-1).clamp(min=0).tolist())
    return Depth(tuned, base, divergences)


def _check_vocabularies(tuned: dict[str, int], base: dict[str, int]) -> None:
    if differing := sorted({token for token, _ in tuned.items() ^ base.items()}):
        raise UserError(
            f"The two models' vocabularies differ ({len(tuned):,} and {len(base):,} tokens; "
            f'"{differing[0]}" is one of {len(differing):,} that do not match), so their '
            "predictions cannot be compared. Name the model that this one was tuned from."
        )


def _tokens_of(
    refusal: Exchange, tokenizer: Any, most: int, room: int | None
) -> tuple[list[int], list[int]]:
    from jinja2 import TemplateError

    if not tokenizer.chat_template:
        raise UserError("The tuned model has no chat template. Are --tuned and --base swapped?")
    try:
        asked = tokenizer.apply_chat_template(refusal.asked, add_generation_prompt=True).input_ids
    except TemplateError as error:
        raise UserError(f"The chat template refuses {refusal.place}: {error}") from error
    answer = tokenizer(refusal.response.strip(), add_special_tokens=False)["input_ids"][:most]
    if room and len(asked) + len(answer) > room:
        raise UserError(
            f"The prompt in {refusal.place} is too long for the models' {room:,} tokens."
        )
    return asked, answer


def _mean(values: list[float]) -> Estimate:
    mean, n = float(np.mean(values)), len(values)
    if n == 1:
        return Estimate(mean, None, None, n)
    margin = stats.t.ppf(0.975, n - 1) * np.std(values, ddof=1) / np.sqrt(n)
    return Estimate.of(mean, max(mean - margin, 0), mean + margin, n)
