"""A real Juryroom in its own data folder: commands and servers as separate processes.

The benchmarks use it too.
"""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg

ROOT = Path(__file__).parents[2]
JURYROOM = [sys.executable, "-m", "juryroom"]
Process = subprocess.Popen[bytes]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(condition: Callable[[], Any], seconds: float = 90, what: str = "the condition") -> Any:
    """The condition's first true value. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


def new_database(server_url: str, template: str = "template0") -> str:
    name = f"juryroom_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def drop_database(server_url: str, url: str) -> None:
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")


class Site:
    def __init__(self, folder: Path, database_url: str = "") -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "juryroom.settings",
            "JURYROOM_DATA_DIR": str(self.data),
            "DATABASE_URL": database_url,
            "PYTHONPATH": str(ROOT),
        }
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # It doubles the cost of each command.
        self.headers = {"Content-Type": "application/json"}
        self.processes: list[Process] = []

    def run(self, *arguments: object, ok: bool = True) -> subprocess.CompletedProcess[str]:
        """Run a command to its end. With `ok=False`, it must fail without a traceback."""
        result = self._finish([*map(str, arguments)])
        assert (result.returncode == 0) == ok, result.stdout[-2000:] + result.stderr[-4000:]
        assert "Traceback" not in result.stderr, result.stderr[-4000:]
        return result

    def spawn(self, *arguments: object) -> Process:
        """Start a command in the background. Its output goes to `self.log`."""
        self.processes.append(self._start([*map(str, arguments)], self.folder / "log"))
        return self.processes[-1]

    def _finish(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        command = [*JURYROOM, *arguments]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=600
        )

    def _start(self, arguments: list[str], log: Path) -> Process:
        with log.open("ab") as file:
            return subprocess.Popen(
                [*JURYROOM, *arguments],
                env=self.env,
                cwd=self.folder,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def serve(self, *arguments: object) -> Self:
        self.server = self.spawn("serve", "--port", self.port, *arguments)

        def ready() -> bool:
            assert self.server.poll() is None, self.log
            with suppress(OSError, http.client.HTTPException):
                return self.request("GET", "/healthz")[0] == 200
            return False

        wait_for(ready, what="the server")
        return self

    def kill(self, process: Process) -> None:
        """`kill -9` of a process and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.processes.remove(process)

    def close(self) -> None:
        for process in list(self.processes):
            self.kill(process)

    def link(self, study: str, name: str, role: str = "annotator") -> str:
        printed = self.run("invite", study, name, "--role", role).stdout.strip()
        return self.url + urlsplit(printed).path

    def token(self, study: str, name: str, role: str = "annotator") -> str:
        return self.run("invite", study, name, "--role", role, "--token").stdout.strip()

    def dump(self, study: str) -> list[Any]:
        return [json.loads(line) for line in self.run("dump", study).stdout.split("\n") if line]

    def request(
        self, method: str, path: str, token: str | None = None, body: object = None
    ) -> tuple[int, Any]:
        """The status, and the reply: decoded if it is JSON, else bytes."""
        headers = dict(self.headers)
        if token:
            headers["Authorization"] = f"Bearer {token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            data = reply.read()
            is_json = data and reply.getheader("Content-Type") == "application/json"
            return reply.status, json.loads(data) if is_json else data
        finally:
            connection.close()
