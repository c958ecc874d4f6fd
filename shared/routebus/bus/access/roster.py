"""The users and their secrets, as access.json stores them."""

import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from routebus.base.errors import InputError, NotFoundError
from routebus.bus.access.permissions import SERVICE_USERS, Role
from routebus_contracts import subjects
from routebus_contracts.strict import StrictModel

_ADDRESS = re.compile(r"([A-Za-z0-9][A-Za-z0-9_.-]{0,252}|\[[0-9A-Fa-f:]{2,39}\]):([0-9]{1,5})")


def _address(text: str) -> str:
    if not ((found := _ADDRESS.fullmatch(text)) and 0 < int(found[2]) < 65_536):
        raise ValueError("an address is HOST:PORT, such as nats.example.com:4222")
    return text


def _new_secret() -> str:
    return secrets.token_hex(24)


class User(StrictModel):
    role: Role
    secret: str = Field(pattern=r"^[A-Za-z0-9_-]{16,72}$", repr=False)


class Roster(StrictModel):
    """`addresses` are where users reach the server, or each server of a cluster."""

    format: Literal[1] = 1
    addresses: list[Annotated[str, AfterValidator(_address)]] = Field(
        default=["127.0.0.1:4222"], min_length=1
    )
    tls: bool = False
    users: dict[Annotated[str, AfterValidator(subjects.token)], User] = {}

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        seen = {name: name for name in (subjects.ANONYMOUS, *SERVICE_USERS)}
        for name, user in self.users.items():
            if name == subjects.ANONYMOUS:
                raise ValueError(f"{name} cannot be a user: it may approve its own calls")
            if name in SERVICE_USERS and user.role != SERVICE_USERS[name]:
                raise ValueError(f"{name} is a service's user; choose another name")
            # Their files would be one file on macOS.
            if (other := seen.setdefault(name.lower(), name)) != name:
                raise ValueError(f"{name} and {other} differ only in case; choose another name")
        return self

    def changed(
        self, roles: Mapping[str, Role], remove: Iterable[str], rotate: Iterable[str]
    ) -> dict[str, User]:
        """The users once these changes are made. Only a new or rotated user gets a new secret."""
        users = dict(self.users)
        for name, role in (SERVICE_USERS | dict(roles)).items():
            users[name] = User(role=role, secret=users[name].secret if name in users else _new_secret())
        for name in dict.fromkeys(rotate):
            users[name] = User(role=_known(users, name).role, secret=_new_secret())
        for name in dict.fromkeys(remove):
            _known(users, name)
            if name in SERVICE_USERS:
                raise InputError(f"{name} is a service's user and cannot be removed")
            if name in roles:
                raise InputError(f"{name} is both added and removed; to change its secret, use --rotate")
            del users[name]
        return users


def _known(users: Mapping[str, User], name: str) -> User:
    if name not in users:
        raise NotFoundError(f"there is no user {name[:80]!r}; nothing was changed")
    return users[name]
