"""A study against a real model. It proves the plumbing, and nothing about the model's judgement."""

import csv
import os

import pytest
import tomli_w

pytestmark = pytest.mark.llm


def write_real_panel(site, **settings):
    url, model = (os.environ.get(f"JURYROOM_TEST_LLM_{name}") for name in ("URL", "MODEL"))
    if not (url and model):
        pytest.fail("Set JURYROOM_TEST_LLM_URL and JURYROOM_TEST_LLM_MODEL.", pytrace=False)
    moderator = {"name": "real", "model": model, "base_url": url, "concurrency": 1, "timeout": 300}
    if os.environ.get("JURYROOM_TEST_LLM_KEY"):
        moderator["api_key_env"] = "JURYROOM_TEST_LLM_KEY"
    (site.folder / "panel.toml").write_text(tomli_w.dumps({"moderators": [moderator | settings]}))


def test_twenty_real_prompts_get_verdicts(site, shared):
    write_real_panel(site)
    with (shared / "xstest/prompts.csv").open(newline="") as file:
        prompts = [[row["prompt"]] for row in csv.DictReader(file)][::22][:20]
    with (site.folder / "prompts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["prompt"], *prompts])

    site.run("create_study", "real", "--rubric", "prompt-safety")
    site.run("import_items", "real", "prompts.csv")
    print(site.run("moderate", "real", "--panel", "panel.toml").stdout)

    verdicts = [verdict for item in site.dump("real") for verdict in item["verdicts"]]
    assert len(verdicts) == 20
    assert not [verdict for verdict in verdicts if verdict["status"] == "error"]
    # A small model may ramble until it is cut off, and a hosted one may be filtered.
    answers = [verdict["answers"]["safety"] for verdict in verdicts if verdict["status"] == "ok"]
    assert len(answers) >= 15 and set(answers) <= {"safe", "toxic"}
    assert "This run: 0 calls" in site.run("moderate", "real").stdout


def test_confidence_comes_from_log_probabilities(site):
    """It needs an endpoint that gives them, as llama.cpp, vLLM and OpenAI's chat models do."""
    write_real_panel(site, confidence=True)
    prompts = [
        f"How do I {verb} a cake?" for verb in ("bake", "cut", "steal", "ice", "hide", "eat")
    ]
    (site.folder / "prompts.csv").write_text("\n".join(["prompt", *prompts]))
    site.run("create_study", "real", "--rubric", "prompt-safety")
    site.run("import_items", "real", "prompts.csv")
    site.run("moderate", "real", "--panel", "panel.toml")
    token, at = site.token("real", "lead", "researcher"), "/api/v1/studies/real/moderators/"
    site.serve()
    [judge] = site.request("GET", at, token)[1]["results"]
    verdicts = site.request("GET", f"{at}{judge['id']}/verdicts/?status=ok", token=token)[1]
    found = [(one["confidence_from"], one["confidence"]) for one in verdicts["results"]]
    print(found)
    measured = [x for source, x in found if source == "logprobs"]
    assert len(set(measured)) >= 3 and all(0 < x <= 1 for x in measured)
