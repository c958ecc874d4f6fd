"""Messages and errors as HTTP responses."""

from collections.abc import Mapping

from starlette.responses import Response

from routebus.base import errors
from routebus_contracts import codec
from routebus_contracts.executions import ErrorReply, Problem
from routebus_services.gateway.provider import UnauthorizedError


class MediaTypeError(errors.InputError):
    code = "unsupported_media_type"


# The first that matches, so a subclass comes before its parent.
STATUSES: tuple[tuple[type[errors.RoutebusError], int, str], ...] = (
    (UnauthorizedError, 401, "The token is missing or wrong."),
    (errors.ForbiddenError, 403, "The token lacks the role, or the request came from another site."),
    (errors.NotFoundError, 404, "There is no such thing, or this caller may not see it."),
    (errors.ConflictError, 409, "The key was used for another call, or the approval is decided."),
    (errors.TooLargeError, 413, "The request is too large."),
    (MediaTypeError, 415, "The body is not application/json."),
    (errors.InputError, 400, "The request is malformed."),
    (errors.BusyError, 429, "A limit was reached."),
    (errors.PlanningError, 502, "A model failed during planning."),
    (errors.InProgressError, 504, "No answer came in time. A call may have run."),
    (errors.DeadlineError, 504, "No answer came in time. A call may have run."),
    (errors.UnavailableError, 503, "NATS or a service is down."),
    (errors.RoutebusError, 500, "The gateway or a service failed."),
)


def json_response(message: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(codec.encode(message), status, headers, codec.JSON)


def problem_response(problem: Problem, status: int, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(ErrorReply(error=problem), status, headers)


def error_response(error: errors.RoutebusError) -> Response:
    status = next(status for kind, status, _ in STATUSES if isinstance(error, kind))
    return problem_response(error.problem, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
