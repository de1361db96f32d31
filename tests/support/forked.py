"""Commands in processes that are forked from one that has the slow libraries loaded.

Loading them takes most of a command's time. The fork loads Juryroom and its settings afresh, in
its own session, folder and environment, so only the wait is different.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from django.conf import settings

from tests.support.site import Site

# None of these reads Django's settings on import, or starts a thread.
LIBRARIES = [
    *("django.core.management", "django.db.migrations", "django.db.models", "django.forms"),
    *("django.contrib.admin", "django.test", "environ", "filelock", "psycopg", "pydantic.main"),
    *("chardet", "openai", "rich.console", "rich.table", "yaml", "gunicorn.app.base"),
    *("krippendorff", "scipy.stats", "statsmodels.stats.inter_rater"),
]

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES)


def _run(arguments, env, folder, stdout, stderr):
    assert not settings.configured
    gc.freeze()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    sys.argv, sys.dont_write_bytecode = ["juryroom", *arguments], False
    runpy.run_module("juryroom", run_name="__main__")


class Forked:
    """With as much of `Popen` as the tests use."""

    def __init__(self, arguments, *, env, folder, stdout, stderr):
        self.process = _context.Process(target=_run, args=(arguments, env, folder, stdout, stderr))
        self.process.start()
        self.pid = self.process.pid

    def poll(self):
        return self.process.exitcode

    def wait(self, timeout=None):
        self.process.join(timeout)
        assert self.poll() is not None, "The command did not end."
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self.process.terminate()


class ForkedSite(Site):
    def __init__(self, *args):
        super().__init__(*args)
        self.env["JURYROOM_LEASE_SECONDS"] = "4"  # So that a killed worker is soon replaced.

    def _finish(self, arguments):
        with tempfile.TemporaryDirectory() as scratch:
            out, err = Path(scratch, "out"), Path(scratch, "err")
            process = Forked(arguments, env=self.env, folder=self.folder, stdout=out, stderr=err)
            self.processes.append(process)
            status = process.wait(600)
            self.processes.remove(process)
            return subprocess.CompletedProcess(arguments, status, out.read_text(), err.read_text())

    def _start(self, arguments, log):
        log.touch()
        return Forked(arguments, env=self.env, folder=self.folder, stdout=log, stderr=log)
