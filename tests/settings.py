"""The real settings, in a scratch folder. JURYROOM_TEST_DATABASE_URL moves tests to PostgreSQL."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("JURYROOM_")]:
    if not name.startswith("JURYROOM_TEST_"):
        del os.environ[name]
os.environ["JURYROOM_DATA_DIR"] = scratch = tempfile.mkdtemp(prefix="juryroom-test-")
os.environ["DATABASE_URL"] = os.environ.get("JURYROOM_TEST_DATABASE_URL", "")
os.environ["CELERY_BROKER_URL"] = ""
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Playwright keeps an event loop running in the test's thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
atexit.register(shutil.rmtree, scratch, ignore_errors=True)

from juryroom.settings import *  # noqa: E402, F403
from juryroom.settings import ALLOWED_HOSTS, DATABASES, JOB_STEPS  # noqa: E402

ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]
JOB_STEPS = JOB_STEPS | {name: f"tests.support.steps.{name}" for name in ("Say", "CountDown")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file, not memory, so that threads meet the same locks as in production.
DATABASES["default"]["TEST"] = {
    "NAME": f"test_juryroom_{os.getpid()}" if os.environ["DATABASE_URL"] else f"{scratch}/test.db"
}
