"""Errors. `code` is what an error reply on the bus carries."""

from routebus_contracts.executions import Problem


class RoutebusError(Exception):
    code = "error"
    recorded = False
    """Whether the audit log needs no refusal event for it."""

    @property
    def problem(self) -> Problem:
        return Problem(code=self.code, message=str(self))


class InputError(RoutebusError):
    """The request, file or configuration is at fault; the message says how to mend it."""

    code = "bad_request"


class ConfigError(InputError):
    code = "bad_config"


class SchemaSourceError(InputError):
    code = "bad_source"


class TooLargeError(InputError):
    code = "too_large"


class NotFoundError(InputError):
    code = "not_found"


class ConflictError(InputError):
    code = "conflict"


class UnplacedError(InputError):
    code = "unplaced"


class RegistrationError(InputError):
    code = "registration"


class ForbiddenError(RoutebusError):
    code = "forbidden"


class StorageFormatError(RoutebusError):
    code = "storage_format"


class PlanningError(RoutebusError):
    code = "planning_failed"


class ModelAnalysisError(PlanningError):
    code = "analysis_failed"


class InvalidDecisionError(PlanningError):
    """A model's answer is malformed, or names what was not offered."""

    code = "invalid_decision"


class UnavailableError(RoutebusError):
    """A server, service or model did not answer."""

    code = "unavailable"


class DeadlineError(UnavailableError):
    code = "expired"


class InProgressError(UnavailableError):
    """The call was accepted and has not ended; its result can be fetched by id."""

    code = "in_progress"
    recorded = True


class BusyError(UnavailableError):
    code = "busy"


class StoreFullError(UnavailableError):
    code = "store_full"
    recorded = True


class AuditUnavailableError(UnavailableError):
    """The event could not be stored, so the work must not go ahead."""

    code = "audit_unavailable"
    recorded = True


def error_from(problem: Problem) -> RoutebusError:
    """The exception that a service turned into this error reply."""
    kinds: list[type[RoutebusError]] = [RoutebusError]
    for kind in kinds:
        if kind.code == problem.code:
            return kind(problem.message)
        kinds.extend(kind.__subclasses__())
    error = RoutebusError(problem.message)
    error.code = problem.code
    return error
