"""What a Django app tells a gateway that stands in front of it."""

from typing import Literal, TypeVar, get_args
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

Outcome = Literal["done", "rejected", "not-done", "answered", "unknown"]
Response = TypeVar("Response", bound=HttpResponseBase)


class CallerMiddleware(MiddlewareMixin):
    """Tells the gateway's `caller.ask` who is signed in. List it after `AuthenticationMiddleware`."""

    path = "/semel/caller"

    def caller(self, request: HttpRequest) -> object:
        """Gives the user's id, or None if nobody is signed in. Override it for another kind of login."""
        return request.user.pk if request.user.is_authenticated else None

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.method != "GET" or request.path_info != self.path:
            return None
        response = HttpResponse(status=401, headers={"Cache-Control": "no-store"})
        if (caller := self.caller(request)) is not None:
            response.status_code = 204
            # A header cannot carry every text, and would lose the spaces around an id.
            response["Semel-Caller"] = quote(str(caller), safe="@+:|=/")
        return response


def with_outcome(response: Response, outcome: Outcome) -> Response:
    """Tells the gateway what became of the request, where the status does not say.

    The outcome is part of the response. So if the commit fails after the view has returned, it is not stated.
    """
    if outcome not in get_args(Outcome):
        raise ValueError(f"an outcome is one of {', '.join(get_args(Outcome))}")
    response["Semel-Outcome"] = outcome
    return response
