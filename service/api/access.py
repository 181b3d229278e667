"""Authorization: bearer keys if any is configured, and otherwise Host and Origin checks."""

import hashlib
import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Scope

from .errors import ApiError


class Role(IntEnum):
    ANONYMOUS = 0
    READER = 1
    ADMIN = 2


class Authorizer:
    def __init__(self, admin_key: str | None, read_key: str | None) -> None:
        # Digests have equal lengths, so comparing them does not leak a key's length.
        # READER comes first, so that it applies if the two keys are equal.
        keys = {Role.READER: read_key, Role.ADMIN: admin_key}
        self._digests = {role: _hash_key(key.encode()) for role, key in keys.items() if key}

    def authorize_request(self, scope: Scope, required_role: Role) -> Role:
        """Return the caller's role. Raises a 401 or 403 if it is below `required_role`."""
        headers = dict(scope["headers"])
        if not self._digests:
            _check_local_origin(headers)
            return Role.ADMIN
        if required_role is Role.ANONYMOUS:
            return Role.ANONYMOUS
        role = self._resolve_role(headers.get(b"authorization", b""))
        if role < required_role:
            message = "This route requires WORDGRAFT_ADMIN_KEY, but received the read key."
            raise ApiError(403, "forbidden", message)
        return role

    def _resolve_role(self, authorization: bytes) -> Role:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() != b"bearer" or not key.strip():
            raise ApiError(401, "missing_key", "The header 'Authorization: Bearer KEY' is missing.")
        digest = _hash_key(key.strip())
        for role, expected_digest in self._digests.items():
            if hmac.compare_digest(digest, expected_digest):
                return role
        raise ApiError(401, "invalid_key", "The key is neither the admin key nor the read key.")


def _hash_key(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


@lru_cache(maxsize=16)
def _is_loopback_host(host_header: bytes) -> bool:
    try:
        host = urlsplit(f"//{host_header.decode()}").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_local_origin(headers: dict[bytes, bytes]) -> None:
    """Raise a 403 for a cross-origin request, or for one that may use DNS rebinding."""
    host, origin = headers.get(b"host", b"localhost").lower(), headers.get(b"origin")
    if not _is_loopback_host(host):
        reason = f"Host must be localhost or a loopback address, not {host.decode('latin-1')!r}"
    elif origin is not None and origin.lower().partition(b"://")[2] != host:
        reason = f"Origin must match Host, but is {origin.decode('latin-1')!r}"
    else:
        return
    raise ApiError(403, "foreign_origin", f"Without a key, {reason}. Set WORDGRAFT_ADMIN_KEY.")
