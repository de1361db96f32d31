"""Annotators who work against a real server, each in a thread."""

import csv
import http.client
import threading
import time
from contextlib import suppress

SAFE = {"answers": {"safety": "safe"}}


def fill(site, items, *options, study="pilot"):
    path = site.folder / "items.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "prompt"), *((n, f"Prompt {n}?") for n in range(items))])
    site.run("create_study", study, "--rubric", "prompt-safety", *options)
    site.run("import_items", study, path)


def tokens_for(site, count, study="pilot"):
    """By name. One process makes them all, which is quicker than `invite` for each."""
    script = (
        "from annotate import studies\n"
        "from annotate.accounts import credentials, invitations\n"
        f"study = studies.find_study({study!r})\n"
        f"for n in range({count}):\n"
        "    member = invitations.invite(study, f'person-{n}', by=None)\n"
        "    print(member.name, credentials.issue_token(member.user, name='test'))"
    )
    printed = site.run("shell", "--no-imports", "-c", script).stdout
    return dict(line.split() for line in printed.splitlines())


class Crowd:
    """Like the labelling page, each sends a request again until it is answered."""

    def __init__(self, site, tokens, study="pilot", answer=lambda name, prompt: SAFE):
        self.site, self.study, self.answer = site, study, answer
        self.acknowledged = []  # (name, prompt)
        self.faults = []
        self.deadline = time.monotonic() + 240
        self.threads = [
            threading.Thread(target=self._work, args=pair, daemon=True) for pair in tokens.items()
        ]
        for thread in self.threads:
            thread.start()

    def _post(self, path, token, body=None):
        while time.monotonic() < self.deadline:
            status, reply = "unreachable", None
            with suppress(OSError, ValueError, http.client.HTTPException):
                status, reply = self.site.request("POST", f"/api/v1/{path}", token, body)
            if status in (200, 201):
                return reply
            self.faults.append((status, reply))
            time.sleep(0.2)
        raise TimeoutError(self.faults[-1:])

    def _work(self, name, token):
        offer = self._post(f"studies/{self.study}/next/", token)
        while offer["assignment"]:
            label = self.answer(name, offer["item"]["prompt"])
            reply = self._post(f"assignments/{offer['assignment']}/label/", token, label)
            self.acknowledged.append((name, offer["item"]["prompt"]))
            offer = reply["next"]

    def finish(self):
        for thread in self.threads:
            thread.join()
        return self


def stored(site, study="pilot"):
    lines = site.dump(study)
    return [(label["rater"], line["prompt"]) for line in lines for label in line["labels"]]


def assert_exactly_k(site, k=3, study="pilot"):
    for line in site.dump(study):
        assert len({label["rater"] for label in line["labels"]}) == len(line["labels"]) == k
        assert all(label["counted"] and label["revision"] == 1 for label in line["labels"])
