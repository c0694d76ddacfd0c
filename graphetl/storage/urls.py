"""The part of a URL that names a store. It holds the credentials, and never shows them."""

import re
from urllib.parse import quote, unquote

from graphetl.errors import GraphETLError

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+)://")
# People paste secrets as they are, so a password may hold any character. `hdfs://host:8020/a@b` has a port instead.
_LOGIN = re.compile(r"(?P<user>[^/:@?]*)(?::(?P<password>[^@]*(?:@[^/@?]*)*))?@")
_PORT_FIRST = re.compile(r"[^/:@]*:\d+/")
_REST = re.compile(
    r"(?P<host>(?:[^/?:]*|\[[\w:.]+\])(?::\d+)?)(?P<path>/.*?)?(?:\?(?P<options>[\w.-]+=.*))?", re.DOTALL
)
_WITHOUT_PORTS = ("s3", "gs", "gcs")
_WITH_PUBLIC_USERS = ("abfs", "abfss", "hdfs")  # there it is a container, an account or a user name
_PUBLIC_OPTIONS = (
    "allow_bucket_creation",
    "credential_kind",
    "enable_tls",
    "endpoint_override",
    "region",
    "replication",
    "scheme",
    "user",
)


class StoreUrl:
    """A URL without its path, such as s3://key:secret@bucket?region=eu-west-1. It prints as s3://bucket."""

    __slots__ = ("_host", "_options", "_password", "_user", "scheme")

    def __init__(self, scheme: str, user: str | None, password: str | None, host: str, options: str) -> None:
        self.scheme = scheme
        self._user = user
        self._password = password
        self._host = host
        self._options = options

    def __repr__(self) -> str:
        shows_user = self._user and self._password is None and self.scheme in _WITH_PUBLIC_USERS
        return f"{self.scheme}://{self._user}@{self._host}" if shows_user else f"{self.scheme}://{self._host}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoreUrl) and self.with_secrets() == other.with_secrets()

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def is_local(self) -> bool:
        """Whether it is a `file://` URL of this machine."""
        return self.scheme == "file" and self._host in ("", "localhost")

    @property
    def public_options(self) -> str:
        """The options that are known to hold no secret, with their question mark."""
        options = [
            option
            for option in self._options.split("&")
            if option.partition("=")[0] in _PUBLIC_OPTIONS and "@" not in unquote(option)
        ]
        return "?" + "&".join(options) if options else ""

    def with_secrets(self, path: str = "/") -> str:
        """The whole URL of an escaped path. It must never be shown."""
        login = ":".join(quote(unquote(part), safe="") for part in (self._user, self._password) if part is not None)
        authority = f"{login}@{self._host}" if login else self._host
        return f"{self.scheme}://{authority}{path}" + (f"?{self._options}" if self._options else "")

    def censored(self, message: str) -> str:
        """A library's message, without the logins and options of any URL in it, and without this one's secrets."""
        message = re.sub(r"://[^/\s]*@", "://", message)
        message = re.sub(r"(://[^?\s]*)\?\S*", r"\1", message)
        values = [option.partition("=")[2] for option in self._options.split("&") if option not in self.public_options]
        for secret in [self._password or "", *(value for value in values if len(value) >= 8)]:
            for spelling in filter(None, (secret, unquote(secret), quote(unquote(secret), safe=""))):
                message = message.replace(spelling, "***")
        return message


def is_url(text: str) -> bool:
    """Whether a text starts as a URL does."""
    return _SCHEME.match(text) is not None


def split_url(url: str) -> tuple[StoreUrl, str]:
    """A URL's store and its decoded path. Unlike a strict parser, it takes spaces and glob patterns in the path."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    has_port_first = scheme not in _WITHOUT_PORTS and _PORT_FIRST.match(rest)
    login = None if has_port_first else _LOGIN.match(rest)
    parts = _REST.fullmatch(rest, login.end() if login else 0)
    if parts is None:
        raise GraphETLError(f"a URL is malformed: write {scheme}://host/path, or {scheme}://key:secret@host/path")
    user, password = login.groups() if login else (None, None)
    return StoreUrl(scheme, user, password, parts["host"], parts["options"] or ""), unquote(parts["path"] or "")
