"""`[[notify]]`: a webhook that is told when a call needs a person."""

from typing import Literal, get_args

from routebus.config.groups import CallerPattern
from routebus.config.secrets import SecretRef
from routebus_contracts.strict import StrictModel

NoticeType = Literal[
    "approval.pending", "approval.approved", "approval.rejected", "approval.expired", "call.unknown"
]


class Webhook(StrictModel):
    """The URL is a secret too: whoever has a Slack hook's can post to it."""

    url: SecretRef
    secret: SecretRef | None = None
    format: Literal["plain", "slack"] = "plain"
    events: list[NoticeType] = list(get_args(NoticeType))
    operation: str = "*"
    caller: CallerPattern = "*"
