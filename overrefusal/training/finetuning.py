"""Supervised fine-tuning with TRL. Under Accelerate, every process runs this."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import ceil
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from common.errors import UserError
from common.files import write_whole
from common.text import counted
from overrefusal.training import run_folder
from overrefusal.training.card import Outcome, model_card
from overrefusal.training.data import TrainingData
from overrefusal.training.loading import context_of, load_model, load_tokenizer, weights_sha256
from overrefusal.training.settings import MOST_TOKENS, MOST_TOKENS_WITH_REASONING, Settings


def finetune(
    data: TrainingData,
    folder: Path,
    settings: Settings,
    *,
    at_once: int,
    save_every: int,
    tell: Callable[[str], None],
) -> Outcome | None:
    """Train, or go on from the last checkpoint. None if there was nothing left to do.

    A device takes `at_once` rows at a time, and gradients are added up to make the batch.
    """
    processes, is_main = int(os.environ.get("WORLD_SIZE", 1)), os.environ.get("RANK", "0") == "0"
    if settings.batch_size % (processes * at_once):
        raise UserError(
            f"A batch of {settings.batch_size} cannot be shared out as {at_once} at a time on "
            f"{counted(processes, 'device')}. Change --batch-size or --at-once."
        )
    tell = tell if is_main else lambda text: None
    with _claimed(folder, settings, data) if is_main else nullcontext():
        if run_folder.is_finished(folder):
            return None
        config = _config(folder, settings, at_once, processes, save_every)
        trainer = _trainer(data, settings, config)
        most, rows = config.max_length, trainer.train_dataset
        cut = sum(len(ids) >= most for ids in rows["input_ids"])
        if (dropped := len(data.rows) - len(rows)) or cut:
            tell(f"At {most:,} tokens, {cut:,} rows are cut short and {dropped:,} left out.")
        if checkpoint := run_folder.last_checkpoint(folder):
            tell(f"Going on from {checkpoint}.")
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        trainer.model.config.use_cache = True  # Off for training, and generating needs it.
        trainer.save_model(str(folder))
        # A process that exits while still connected to the others may abort.
        trainer.accelerator.wait_for_everyone()
        trainer.accelerator.end_training()
        losses = {one["step"]: one["loss"] for one in trainer.state.log_history if "loss" in one}
        device = f"{processes} × {config.device.type}"
        outcome = Outcome(len(rows), cut, dropped, most, losses, device)
        if is_main:
            outcome.check()
            write_whole(folder / "losses.csv", [outcome.as_csv()])
            write_whole(folder / run_folder.CARD, [model_card(data, settings, outcome)])
            shutil.rmtree(folder / run_folder.CHECKPOINTS, ignore_errors=True)
        return outcome


@contextmanager
def _claimed(folder: Path, settings: Settings, data: TrainingData) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another run is training in {folder} now.") from error
    with lock:
        given = {"data_sha256": data.sha256, "weights_sha256": weights_sha256(settings.model)}
        run_folder.claim(folder, settings.model_dump() | given)
        yield


def _config(folder: Path, settings: Settings, at_once: int, processes: int, save_every: int) -> Any:
    import torch
    from trl import SFTConfig

    return SFTConfig(
        output_dir=str(folder / run_folder.CHECKPOINTS),
        num_train_epochs=settings.epochs,
        max_steps=settings.max_steps or -1,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=settings.batch_size // (processes * at_once),
        optim="adamw_torch",
        learning_rate=settings.learning_rate,
        warmup_steps=settings.warmup,  # Below 1, it is a share.
        lr_scheduler_type="cosine",
        seed=settings.seed,
        chat_template_path=settings.chat_template or None,
        use_cpu=not torch.accelerator.is_available(),
        bf16=torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False),
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_steps=save_every,
        save_total_limit=2,
        report_to="none",
    )


def _trainer(data: TrainingData, settings: Settings, config: Any) -> Any:
    from datasets import Dataset
    from jinja2 import TemplateError
    from trl import SFTTrainer

    tokenizer = load_tokenizer(settings.model)
    if not (tokenizer.chat_template or settings.chat_template):
        raise UserError(
            f'"{settings.model}" has no chat template, as is usual for a base model. With '
            "--chat-template, name a model to take one from, or a .jinja file."
        )
    if settings.chat_template.endswith(".jinja"):
        if not Path(settings.chat_template).is_file():
            raise UserError(f"There is no file {settings.chat_template}.")
    elif settings.chat_template:
        load_tokenizer(settings.chat_template)  # For its error.
    model = load_model(settings.model)
    usual = MOST_TOKENS_WITH_REASONING if data.manifest.options.reasoning else MOST_TOKENS
    wanted = settings.max_tokens or usual
    config.max_length = min(wanted, context_of(model) or wanted)
    rows = Dataset.from_list(data.rows)
    try:
        trainer = SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer)
    except TemplateError as error:
        raise UserError(f"The model's chat template refuses a row: {error}") from error
    if not len(trainer.train_dataset):
        raise UserError(f"No answer begins within {config.max_length} tokens. Raise --max-tokens.")
    batches = ceil(len(trainer.train_dataset) / settings.batch_size)
    if (settings.max_steps or settings.epochs * batches) <= 1:
        trainer.args.warmup_steps = 0  # A warm-up's first step has a learning rate of 0.
    return trainer
