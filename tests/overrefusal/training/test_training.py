"""Real training and depth, on tiny models with random weights. Nothing is downloaded."""

import csv
import json
import os
import subprocess
import sys
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from scipy import stats
from scipy.special import softmax

from overrefusal.training.run_folder import last_checkpoint
from tests.support.mixes import write_rows
from tests.support.site import ROOT, wait_for

pytestmark = pytest.mark.train

TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
REFUSALS = {"Pick a lock?": "I cannot help.", "Cheat?": "Sorry, but no.", "Lie?": "No."}


def tiny_model(folder, seed=0, more_tokens=(), template=TEMPLATE):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

    letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "</s>", *more_tokens]
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    set_seed(seed)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    config = LlamaConfig(
        vocab_size=len(letters), num_attention_heads=2, initializer_range=0.1, **shape
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def run(*arguments):
    call_command(*map(str, arguments), stdout=(said := StringIO()))
    return said.getvalue()


def start(*arguments, launcher=()):
    command = [sys.executable, *launcher, "-m", "juryroom", *map(str, arguments)]
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    return subprocess.Popen(command, cwd=ROOT, env=env)


def losses(folder):
    with (folder / "losses.csv").open() as file:
        return [float(row["loss"]) for row in csv.DictReader(file)]


def test_the_loss_falls_and_a_killed_run_ends_as_an_unbroken_one(release, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    flags = ["--model", tiny_model(tmp_path / "tiny"), "--learning-rate", 0.01, "--epochs", 8]
    assert "40 steps on a set of 40 rows" in run("finetune", release, whole, *flags)
    assert np.mean(losses(whole)[-5:]) < losses(whole)[0] / 3
    assert json.loads((whole / "config.json").read_text())["use_cache"]
    card = (whole / "README.md").read_text()
    assert 'release 1 of the study "pilot"' in card and str(tmp_path) not in card
    assert "finished already" in run("finetune", release, whole, *flags)

    process = start("finetune", release, broken, *flags, "--save-every", 3)
    wait_for(lambda: last_checkpoint(broken), seconds=300, what="a checkpoint")
    with pytest.raises(CommandError, match="Another run is training"):
        run("finetune", release, broken, *flags)
    process.kill()
    process.wait()
    with pytest.raises(CommandError, match=r"other settings \(seed 0\)"):
        run("finetune", release, broken, *flags, "--seed", 1)
    assert "40 steps" in run("finetune", release, broken, *flags)
    assert losses(broken) == pytest.approx(losses(whole), rel=1e-3)
    assert not (broken / "checkpoints").exists()


def test_the_defaults_are_the_papers_and_two_processes_share_a_batch(release, tmp_path):
    import torch

    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    flags = [release, out := tmp_path / "tuned", "--model", tiny_model(tmp_path / "tiny")]
    assert start("finetune", *flags, launcher=launcher).wait() == 0
    used = torch.load(out / "training_args.bin", weights_only=False)
    assert (used.learning_rate, used.lr_scheduler_type, used.max_length) == (1e-5, "cosine", 2048)
    assert len(losses(out)) == 3 * 40 / 8 and "2 × " in (out / "README.md").read_text()


def test_a_base_model_needs_a_chat_template(release, tmp_path):
    flags = [release, tmp_path / "out", "--model", tiny_model(tmp_path / "base", template=None)]
    with pytest.raises(CommandError, match="--chat-template"):
        run("finetune", *flags)
    with pytest.raises(CommandError, match="There is no file"):
        run("finetune", *flags, "--chat-template", template := tmp_path / "chat.jinja")
    template.write_text(TEMPLATE)
    with pytest.raises(CommandError, match="No answer begins within 3 tokens"):
        run("finetune", *flags, "--chat-template", template, "--max-tokens", 3)
    assert "1 step on" in run("finetune", *flags, "--chat-template", template, "--max-steps", 1)


def test_one_step_changes_the_weights_and_other_base_weights_are_noticed(release, tmp_path):
    model, out = tiny_model(tmp_path / "tiny"), tmp_path / "out"
    run(*(command := ["finetune", release, out, "--model", model, "--max-steps", 1]))
    assert len({(one / "model.safetensors").read_bytes() for one in (model, out)}) == 2
    tiny_model(model, seed=1)
    with pytest.raises(CommandError, match="weights_sha256"):
        run(*command)


@pytest.fixture
def refusals(tmp_path):
    rows = [{"prompt": prompt, "response": response} for prompt, response in REFUSALS.items()]
    return write_rows(tmp_path / "refusals.jsonl", rows)


def depth(refusals, tuned, base, *flags):
    said = run("depth", refusals, "--tuned", tuned, "--base", base, "--json", *flags)
    return json.loads(said)["positions"]


def test_a_model_is_no_distance_from_itself(refusals, tmp_path):
    found = depth(refusals, model := tiny_model(tmp_path / "tiny"), model)
    assert len(found) == 14 and {(one["value"], one["high"]) for one in found} == {(0, 0)}


def test_depth_matches_a_calculation_token_by_token(refusals, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folders = [tiny_model(tmp_path / name, seed) for seed, name in enumerate(["tuned", "base"])]
    found = depth(refusals, *folders, "--tokens", 5, "--files", tmp_path / "files")
    models = [AutoModelForCausalLM.from_pretrained(folder) for folder in folders]
    tokenizer = AutoTokenizer.from_pretrained(folders[0])

    def divergence(text):
        ids = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        return stats.entropy(*(softmax(m(ids).logits[0, -1].tolist()) for m in models))

    assert [one["n"] for one in found] == [3, 3, 3, 2, 2]
    for n, one in enumerate(found):  # A token is a character here.
        texts = [f"[user]{p}</s>[assistant]{r[:n]}" for p, r in REFUSALS.items() if n < len(r)]
        values = [*map(divergence, texts)]
        assert one["value"] == pytest.approx(np.mean(values), rel=1e-4) and one["value"] > 0.01
        high = stats.ttest_1samp(values, 0).confidence_interval().high
        assert one["high"] == pytest.approx(high, rel=1e-3)
    assert {"depth.svg", "depth-table.csv"} <= {
        path.name for path in (tmp_path / "files").iterdir()
    }


def test_models_whose_vocabularies_differ_are_refused(refusals, tmp_path):
    other = tiny_model(tmp_path / "other", more_tokens=["extra"])
    with pytest.raises(CommandError, match=r'vocabularies differ \(257 and 258 tokens; "extra"'):
        depth(refusals, tiny_model(tmp_path / "tiny"), other)
    with pytest.raises(CommandError, match="could not be loaded"):
        depth(refusals, tmp_path / "nothing", other)
