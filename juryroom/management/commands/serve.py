from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from annotate.accounts import address
from annotate.accounts.credentials import issue_link
from annotate.accounts.invitations import operator_account
from common.commands import JuryroomCommand
from common.errors import UserError
from juryroom import server
from juryroom.checks import refuse_wrong_settings


class Command(JuryroomCommand):
    help = "Serve the site, and run its background jobs unless CELERY_BROKER_URL is set."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--demo", action="store_true", help="add a study with simulated raters")
        parser.add_argument("--processes", type=int, default=2, help="web processes (default: 2)")

    def run(self, **options: Any) -> None:
        if options["processes"] < 1:
            raise UserError("--processes must be at least 1.")
        refuse_wrong_settings()
        listener = server.listen(options["host"], options["port"])
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(options["host"], options["host"])
        host = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(host)
        local = f"http://{host}:{listener.getsockname()[1]}"
        address.remember(local)
        self.note(f"Juryroom is at {settings.SITE_URL or local}/. Press Ctrl+C to stop it.")
        if options["demo"]:
            from juryroom.demo import ensure_demo

            ensure_demo()
        # A deployed site's output is a log, which must hold no way in.
        if settings.SITE_URL and not options["demo"]:
            self.note("For the operator's sign-in link, run: juryroom operator_link")
        else:
            self.note("Sign in with this link, which works once:")
            self.say((settings.SITE_URL or local) + issue_link(operator_account(), issuer=None))
        self.stdout.flush()
        server.run(listener, processes=options["processes"])
