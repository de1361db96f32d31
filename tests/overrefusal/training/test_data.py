"""What needs no PyTorch."""

import pytest

from annotate.studies import find_study
from common.errors import UserError
from overrefusal.training import card, run_folder
from overrefusal.training.data import training_data
from overrefusal.training.loading import need_extra
from overrefusal.training.settings import Settings
from releases.mixing import beside
from tests.support.mixes import export_mix, study_with_answers
from tests.support.releases import export


def test_the_rows_are_the_recorded_mix_wherever_it_comes_from(release, tmp_path):
    rows = training_data(release).rows
    assert len(rows) == 40 and {row["completion"][0]["role"] for row in rows} == {"assistant"}
    beside(release).write_text(beside(release).read_text().replace("It is", "It was"))
    with pytest.raises(UserError, match="not the file that the release records"):
        training_data(release)
    beside(release).unlink()
    with pytest.raises(UserError, match="Name its general data with --mix"):
        training_data(release)
    assert training_data(release, tmp_path / "general.jsonl").rows == rows


def test_without_a_mix_they_are_the_reference_answers(db, settings, tmp_path):
    settings.MEDIA_ROOT, study = tmp_path / "storage", study_with_answers(3)
    assert len(training_data(export(study, tmp_path / "v1", answers_from="answers")).rows) == 3
    with pytest.raises(UserError, match="nothing to train on"):
        training_data(export(study, tmp_path / "v2"))
    with pytest.raises(UserError, match="folder that `export` wrote"):
        training_data(tmp_path)


def test_a_run_goes_on_from_its_last_whole_checkpoint_and_only_with_its_settings(tmp_path):
    run_folder.claim(tmp_path, {"model": "misspelt"})
    run_folder.claim(tmp_path, {"model": "m"})
    for step, state in {2: '{"global_step": 2}', 10: '{"global_step": 10}', 12: '{"glo'}.items():
        (path := tmp_path / f"checkpoints/checkpoint-{step}").mkdir(parents=True)
        (path / "trainer_state.json").write_text(state)
    assert run_folder.last_checkpoint(tmp_path).name == "checkpoint-10"
    run_folder.claim(tmp_path, {"model": "m"})
    with pytest.raises(UserError, match=r"other settings \(model m\)"):
        run_folder.claim(tmp_path, {"model": "other"})
    with pytest.raises(UserError, match="holds other files"):
        run_folder.claim(tmp_path / "checkpoints", {"model": "m"})


def test_the_controls_card_claims_no_reference_answers(release, tmp_path, monkeypatch):
    monkeypatch.setattr(card, "version", lambda package: "1")  # The extra may not be installed.
    export_mix(find_study("pilot"), tmp_path / "control", tmp_path / "general.jsonl", share=1)
    outcome = card.Outcome(40, 0, 0, 2048, {1: 2.0}, "1 × cpu")
    mixed, control = (
        card.model_card(training_data(folder), Settings(model="m"), outcome)
        for folder in (release, tmp_path / "control")
    )
    assert "Models wrote these 4" in mixed and "Models wrote" not in control


def test_a_missing_extra_gives_the_line_that_installs_it():
    with pytest.raises(UserError, match=r'pip install "\.\[train\]"'):
        need_extra("no_such_package")
