from django.http import HttpRequest, JsonResponse

from annotate.accounts.access import Rule, page
from annotate.models import Study


@page(Rule.PUBLIC)
def healthz(request: HttpRequest) -> JsonResponse:
    """200 once the database answers."""
    Study.objects.exists()
    return JsonResponse({"status": "ok"})
