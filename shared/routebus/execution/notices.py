"""What a webhook is told, in its plain and its Slack form, and how it is signed."""

import base64
import hmac
from datetime import datetime

import msgspec

from routebus.base.errors import ConfigError
from routebus.catalog.cards import clip
from routebus.config.notify import NoticeType
from routebus_contracts.base import Json, Message

_HAPPENED: dict[NoticeType, str] = {
    "approval.pending": "waits for approval",
    "approval.approved": "was approved",
    "approval.rejected": "was rejected",
    "approval.expired": "expired with no decision",
    "call.unknown": "may or may not have taken effect; check the tool, then settle it",
}
_SLACK_TEXT_CHARS = 500  # escaping can make it five times as long, and a block holds 3,000
# Slack reads <…> as links and mentions; its imitators also read a bare @name and [text](url).
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_UNMARKED = str.maketrans({"@": "@\u200b", "[": "(", "]": ")", ":": ":\u200b"})


class NoticedCall(Message, kw_only=True, omit_defaults=True):
    """It has no arguments and no result: a channel has more readers than a call has approvers."""

    id: str
    caller: str
    route: str
    url: str
    request: str | None = None
    rule: str | None = None
    approvers: list[str] = []
    expires_at: datetime | None = None
    decided_by: str | None = None
    note: str = ""


class Notice(Message, kw_only=True):
    type: NoticeType
    timestamp: datetime
    data: NoticedCall

    @property
    def id(self) -> str:
        """The same on every delivery, so that a receiver can drop repeats."""
        return f"{self.data.id}-{self.type.rpartition('.')[2]}"


def for_slack(notice: Notice) -> Json:
    call = notice.data
    headline = f"{call.caller}'s call to {call.route} {_HAPPENED[notice.type]}"
    details = {
        "Request": call.request,
        "Approvers": ", ".join(call.approvers) if notice.type == "approval.pending" else None,
        "Decided by": call.decided_by,
        "Note": call.note,
    }
    lines = [headline, *(f"{label}: {text}" for label, text in details.items() if text)]
    link = f"<{call.url.translate(_INERT)}|Open in the Routebus console>"
    blocks = [{"type": "plain_text", "text": _inert(line), "emoji": False} for line in lines]
    return {
        "text": f"{_inert(headline.translate(_UNMARKED))}. {link}",
        "blocks": [{"type": "section", "text": text} for text in (*blocks, {"type": "mrkdwn", "text": link})],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _inert(text: str) -> str:
    return clip(text, _SLACK_TEXT_CHARS).translate(_INERT)


def body_of(notice: Notice, form: str) -> bytes:
    return msgspec.json.encode(for_slack(notice) if form == "slack" else notice)


def signing_key(secret: str) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and Base64. Its libraries take it without the prefix too."""
    encoded = secret.removeprefix("whsec_")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        if encoded == secret:
            return secret.encode()
        raise ConfigError("a webhook's secret that starts with whsec_ must go on in Base64") from None


def headers_for(id: str, at: int, body: bytes, key: bytes | None) -> dict[str, str]:
    headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": str(at)}
    if key is not None:
        signature = hmac.digest(key, f"{id}.{at}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    return headers
