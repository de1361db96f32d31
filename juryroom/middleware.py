"""Closes routes that have no rule, sets the security headers, and words errors."""

import logging
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.accounts.access import View, rule_of
from common.errors import UserError
from common.outages import outage
from juryroom.views.errors import problem

logger = logging.getLogger(__name__)

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)


class Guard(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        response.setdefault("Cache-Control", "private, no-cache")
        return response

    def process_view(self, request: HttpRequest, view: View, *route: Any) -> None:
        if rule_of(view) is None:
            raise PermissionDenied

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponseBase | None:
        if isinstance(error, UserError):
            back = request.headers.get("Referer", "")
            if request.method == "POST" and url_has_allowed_host_and_scheme(
                back, request.get_host()
            ):
                messages.error(request, str(error))
                return HttpResponseRedirect(back)
            return problem(request, 400, str(error))
        if message := outage(error):
            logger.error(message)
            response = problem(request, 503, message)
            response["Retry-After"] = "5"
            return response
        return None
