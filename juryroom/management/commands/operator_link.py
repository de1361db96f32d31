from typing import Any

from annotate.accounts.address import absolute
from annotate.accounts.credentials import issue_link
from annotate.accounts.invitations import operator_account
from common.commands import JuryroomCommand


class Command(JuryroomCommand):
    help = "Print a one-time sign-in link for the site's operator."

    def run(self, **options: Any) -> None:
        self.say(absolute(issue_link(operator_account(), issuer=None)))
