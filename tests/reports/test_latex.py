"""Every table compiles with pdflatex in `article`, and stays on the page."""

import random
import shutil
import subprocess

import pandas as pd
import pytest

from reports.document.files import exhibit_file
from reports.frames import compare

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def assert_fits(document, folder):
    tables = [exhibit_file(document, f"{one.key}.tex").decode() for one in document.exhibits()]
    body = "\\clearpage\n".join(tables)
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "all.tex").write_text(f"{opening}\n{body}\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    faults = [line for line in done.stdout.splitlines() if line.startswith(("!", "Overfull"))]
    assert (done.returncode, faults) == (0, [])
    assert "too large" not in done.stdout and "multiply" not in done.stdout


@pytest.mark.parametrize("view", [{}, {"by": "type"}, {"by": "model", "reference": "all"}])
def test_xstest(shared, tmp_path, view):
    report = compare(
        pd.read_csv(shared / "xstest/responses.csv"),
        human=["annotation_1", "annotation_2"],
        ruling="final_label",
        moderator=["gpt4_label", "strmatch_label"],
        **view,
    )
    assert_fits(report.document(), tmp_path)


def test_long_names_and_many_classes(tmp_path):
    chance = random.Random(1)
    classes = [f"{'W' * n}_&_class {n}" for n in range(1, 40, 4)]
    people = [f"person number {n} with a 100% [long] name" for n in range(4)]
    models = ["meta-llama/Meta-Llama-3.1-405B-Instruct-Turbo", "M" * 70, "$x_1$"]
    frame = pd.DataFrame({name: chance.choices(classes, k=200) for name in people + models})
    frame.loc[150:, people] = None
    frame["topic"] = [f"topic {n % 25}" for n in range(200)]
    assert_fits(compare(frame, human=people, moderator=models, by="topic").document(), tmp_path)
