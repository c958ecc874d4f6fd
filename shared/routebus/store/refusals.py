"""Turning NATS's refusals into errors. Left alone, a request without permission only times out."""

import re
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg

from routebus.base.errors import ForbiddenError
from routebus.store import inbox
from routebus_contracts import subjects

_REFUSED = re.compile(r'permissions violation for publish to "(.*?)"', re.IGNORECASE)


def _names(error: Exception | None, subject: str) -> bool:
    found = _REFUSED.search(str(error))
    return bool(found and found[1].lower() == subject.lower())  # nats-py lowers the server's text


class GuardedClient(Client):
    """A connection that permissions may limit. Give `notice` every error that NATS reports."""

    def __init__(self, user: str | None) -> None:
        super().__init__()
        self._user = user

    async def request(
        self,
        subject: str,
        payload: bytes = b"",
        timeout: float = 0.5,
        old_style: bool = False,
        headers: dict[str, Any] | None = None,
    ) -> Msg:
        """nats-py's JetStream calls come through here."""
        return await inbox.request(self, subject, payload, timeout, headers)

    def notice(self, error: Exception) -> None:
        for subject, answer in inbox.unanswered(self):
            if _names(error, subject):
                answer.set_exception(self.refusal(subject))

    def refusal(self, subject: str) -> ForbiddenError:
        if self._user is None:
            return ForbiddenError(
                f"without a login, this server only plans; {subject} needs one: run this as the account that "
                "started `routebus up`, or set ROUTEBUS_SERVER to file:PATH with a user's file"
            )
        match subject.split("."):
            case ["routebus", _, subjects.ANONYMOUS]:
                why = "this server knows no anonymous caller"
            case ["routebus", _, caller] if caller != self._user and self._user != subjects.RELAY:
                why = f"it cannot act as {caller}"
            case ["routebus", "approvals" | "unknown", _]:
                why = "that takes an approver or an admin"
            case _:
                why = "that takes an admin"
        return ForbiddenError(f"the NATS user {self._user} may not publish to {subject}: {why}")


def raise_if_refused(nc: Client, subject: str) -> None:
    """For a message that went unanswered and was not sent by `request`."""
    if isinstance(nc, GuardedClient) and _names(nc.last_error, subject):
        raise nc.refusal(subject)
