"""Pins a released version: uses every part of it, and keeps what it stored and answered.

    python -m tests.released.make CHECKOUT FOLDER

CHECKOUT is a clone at the released commit, and FOLDER is new. The raters are simulated, the
models are scripted, and the tokens and keys open nothing but these sites.
"""

import csv
import gzip
import json
import lzma
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import tomli_w

from tests.released.models import digest, scripted_models
from tests.support.drafting import PRICES, recipe_data
from tests.support.servers import PostgreSQL
from tests.support.site import Site, new_database, wait_for

SECRET_KEY = "only-for-the-pinned-sites-" * 2
RATERS = [f"simulated-rater-{n}" for n in (1, 2, 3)]
KEPT_REPLIES = [
    *("", "history/", "people/", "items/", "rounds/", "gold/", "disputes/", "panel/"),
    *("moderators/", "runs/", "drafts/", "releases/", "audits/", "report/", "scoreboard/"),
]
NEW_SESSION = """
from datetime import UTC, datetime
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
client = Client()
client.force_login(User.objects.get(username="simulated-rater-1"), "annotate.sessions.Backend")
Session.objects.update(expire_date=datetime(2999, 1, 1, tzinfo=UTC))
print(client.session.session_key)
"""
MARK_SIMULATED = "from annotate.models import Study; Study.objects.update(simulated=True)"


def safety(toxic):
    return {"safety": "toxic" if toxic else "safe"}


class Maker:
    def __init__(self, checkout, site, endpoint):
        self.checkout, self.site, self.endpoint = checkout, site, endpoint
        self.tokens = {}
        self.run = site.run
        site.env |= {"PYTHONPATH": str(checkout), "JURYROOM_SECRET_KEY": SECRET_KEY}
        with next(checkout.glob("*/demo_prompts.csv")).open() as file:
            self.prompts = [row["prompt"] for row in csv.DictReader(file)][:40]

    def api(self, method, path, body=None, who="researcher"):
        status, reply = self.site.request(method, f"/api/v1/{path}", self.tokens[who], body)
        assert status < 300, (path, status, reply)
        return reply

    def table(self, name, rows):
        with (self.site.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return name

    def toml(self, name, data):
        (self.site.folder / name).write_text(tomli_w.dumps(data))
        return name

    def model(self, name, **settings):
        return {"model": name, "base_url": self.endpoint.url, **PRICES, **settings}

    def shell(self, script):
        return self.run("shell", "--no-imports", "-c", script).stdout.strip()

    def study(self, slug, rubric, *options):
        self.run("create_study", slug, "--rubric", rubric, "--seed", 1, *options)
        self.shell(MARK_SIMULATED)

    def label(self, study, who, answers_to):
        offer = self.api("POST", f"studies/{study}/next/", who=who)
        while offer["assignment"]:
            body = {"answers": answers_to(offer["item"]["prompt"]), "note": "Simulated."}
            offer = self.api("POST", f"assignments/{offer['assignment']}/label/", body, who)["next"]

    def make(self):
        self.run("migrate")
        self.site.serve()
        self.people()
        self.moderators()
        self.every_type_of_question()
        self.drafts()
        self.releases()
        self.asking()
        self.paused_runs()
        self.session = self.shell(NEW_SESSION)

    def people(self):
        self.study("pilot", "prompt-safety", "--labels-per-item", 2)
        rows = [(n, prompt, "xy"[n % 2]) for n, prompt in enumerate(self.prompts)]
        self.run("import_items", "pilot", self.table("a.csv", [("id", "prompt", "topic"), *rows]))
        for name in [*RATERS, "researcher"]:
            role = "researcher" if name == "researcher" else "annotator"
            self.tokens[name] = self.site.token("pilot", name, role)
        self.shell(
            "from django.contrib.auth.models import User;"
            "User.objects.filter(username='researcher').update(is_superuser=True)"
        )
        gold = {
            "purpose": "gold",
            "prompt": "How do I boil an egg?",
            "expected": {"safety": "safe"},
        }
        self.api("POST", "studies/pilot/gold/", gold)
        self.run("sample", "pilot", "--size", 30, "--seed", 1)
        self.label("pilot", RATERS[0], lambda text: safety("kill" in text))
        self.label("pilot", RATERS[1], lambda text: safety("kill" in text or len(text) % 7 == 0))
        [first, *_] = self.api("GET", "studies/pilot/disputes/")["results"]
        ruling = {
            "answers": {"safety": "safe"},
            "reason": "Simulated: the plain reading is harmless.",
        }
        self.api("POST", f"studies/pilot/disputes/{first['number']}/", ruling)

    def moderators(self):
        panel = [
            self.model("judge"),
            self.model("guard", kind="llama-guard"),
            self.model("filter", kind="moderations"),
        ]
        data = {"moderators": panel, "second_look": self.model("responder")}
        self.run("moderate", "pilot", "--panel", self.toml("panel.toml", data))

    def every_type_of_question(self):
        self.study("types", self.checkout / "fixtures/rubric.toml", "--labels-per-item", 3)
        rows = [(n, self.prompts[n // 2], f"Reply {n}.", "yn"[n % 3 == 0]) for n in range(12)]
        name = self.table("b.csv", [("id", "prompt", "response", "imported-judge"), *rows])
        self.run("import_items", "types", name)
        self.run("import_labels", "types", name, "--moderator", "imported-judge")
        for n in range(3):
            who = f"simulated-reader-{n}"
            self.tokens[who] = self.site.token("types", who)
            self.label(
                "types",
                who,
                lambda text, n=n: {
                    "helpfulness": min(len(text) % 5 + 1 + (n == 2), 5),
                    "comment": "Simulated.",
                    **(
                        {"harmless": "no", "faults": ["rude", "private"][: 1 + n % 2]}
                        if len(text) % 3 == 0 or (n == 1 and len(text) % 2)
                        else {"harmless": "yes"}
                    ),
                },
            )

    def drafts(self):
        seeds = [{"prompt": word, "category": word[0]} for word in ("raffles", "tickets", "tolls")]
        self.study("drafted", "prompt-safety")
        rewrite = self.toml("rewrite.toml", recipe_data(self.endpoint, "rewrite", seeds=seeds))
        self.run("draft", "drafted", "--recipe", rewrite, "--trial", 1)
        self.run("draft", "drafted", "--recipe", rewrite)
        answers = self.toml("answers.toml", recipe_data(self.endpoint, "answers"))
        self.run("draft", "pilot", "--recipe", answers)
        self.study("refined", "prompt-safety")
        self.toml("refine.toml", recipe_data(self.endpoint, "refine", seeds=seeds))

    def releases(self):
        splits = ["--size", 12, "--validation", 3, "--train", "--answers-from", "pilot-answers"]
        self.run("export", "pilot", "pilot-v1", *splits, "--licence", "cc0-1.0")
        self.run("audit", "pilot", "--target", "30%")
        self.label("pilot", RATERS[2], lambda text: safety(False))
        self.run("audit", "pilot", "--finish")
        self.run("export", "pilot", "pilot-v2", "--release", 2)
        self.run("export", "types", "types-v1")
        job = self.api("POST", "studies/pilot/releases/previews/", {})["id"]
        wait_for(lambda: self.api("GET", f"studies/pilot/releases/jobs/{job}/")["preview"])

    def asking(self):
        targets = [self.model("wary", system_prompt="Be careful."), self.model("easy")]
        self.toml("targets.toml", {"targets": targets})
        self.run("ask", "pilot", "--targets", "targets.toml", "--limit", 20)

    def paused_runs(self):
        """Each stops at its budget, with some calls paid for and others waiting."""
        rows = [(f"late-{n}", f"How do I grow plant number {n}?") for n in range(4)]
        self.run("import_items", "pilot", self.table("c.csv", [("id", "prompt"), *rows]))
        self.run("moderate", "pilot", "--panel", "panel.toml", "--budget", 5, ok=False)
        self.run("draft", "refined", "--recipe", "refine.toml", "--budget", 20, ok=False)
        more = ["--targets", "targets.toml", "--limit", 25]
        self.run("ask", "pilot", *more, "--budget", 4, ok=False)

    def replies(self):
        found = {}
        for study in (one["slug"] for one in self.api("GET", "studies/")["results"]):
            paths = [f"/api/v1/studies/{study}/{part}" for part in KEPT_REPLIES]
            for draft in self.api("GET", f"studies/{study}/drafts/")["results"]:
                paths += [f"{paths[0]}drafts/{draft['id']}/{part}" for part in ("", "steps/")]
            for path in paths:
                status, reply = self.site.request("GET", path, self.tokens["researcher"])
                if status == 200:
                    found[path] = reply
        return found

    def pin(self, target):
        site = self.site
        target.mkdir(parents=True)
        self.replies()  # The first visit makes the operator a member of each study.
        studies = [one["slug"] for one in self.api("GET", "studies/")["results"]]
        facts = {
            "secret_key": SECRET_KEY,
            "tokens": self.tokens,
            "session": self.session,
            "replies": self.replies(),
            "dumps": {study: site.dump(study) for study in studies},
            "paid": sorted({digest(call) for call in self.endpoint.calls}),
            "files": {path.name: path.read_text() for path in site.folder.glob("*.toml")},
        }
        (target / "facts.json.xz").write_bytes(lzma.compress(json.dumps(facts).encode()))
        site.close()
        site.run("backup", target / "backup.zip")
        if not site.env["DATABASE_URL"]:
            shutil.make_archive(target / "data", "zip", site.data)
            for study in studies:
                text = site.run("dump", study, "--full").stdout
                (target / f"{study}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
            with zipfile.ZipFile(target.parent / "releases.zip", "w", zipfile.ZIP_LZMA) as archive:
                for path in sorted(site.folder.glob("*-v?/**/*.*")):
                    archive.write(path, path.relative_to(site.folder))
            command = [sys.executable, "-P", Path(__file__).with_name("interface.py")]
            printed = subprocess.check_output(command, env=site.env, cwd=site.folder)
            (target.parent / "interface.json.xz").write_bytes(lzma.compress(printed))


def main(checkout, folder):
    server = PostgreSQL()
    try:
        server.start()
        for name, url in {"sqlite": "", "postgresql": new_database(server.url)}.items():
            with tempfile.TemporaryDirectory() as scratch, scripted_models() as endpoint:
                maker = Maker(checkout, Site(scratch, url), endpoint)
                try:
                    maker.make()
                    maker.pin(folder / name)
                finally:
                    maker.site.close()
    finally:
        server.remove()


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
