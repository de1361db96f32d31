import pytest

from tests.support.mixes import export_mix, general_rows, study_with_answers, write_rows


@pytest.fixture
def release(db, settings, tmp_path):
    """With a mix of 36 general rows and 4 reference answers."""
    settings.MEDIA_ROOT = tmp_path / "storage"
    general = write_rows(tmp_path / "general.jsonl", general_rows(50))
    export_mix(study_with_answers(4), folder := tmp_path / "release", general)
    return folder
