"""The one HTTP client: guarded addresses, guarded redirects, time limits and byte caps.

It stands on httpcore2, the connection layer of the MCP SDK's own client, because that lets us choose the
address of each connection and bound each read. It reads no proxy variable and asks for no compression.
"""

import base64
import os
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Self, TypeVar
from urllib.parse import parse_qsl, urlencode, urljoin

import httpcore2
import msgspec

from sparksleuth import __version__
from sparksleuth.errors import UpstreamError, UsageError
from sparksleuth.sources.connections import Clock, GuardedNetwork
from sparksleuth.sources.guard import BlockedError, Guard, Url, parse_url
from sparksleuth.units import MIB, format_bytes

T = TypeVar("T")
MAX_JSON_BYTES = 64 * MIB
MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def bearer(token: str) -> str:
    return f"Bearer {token}"


class Download(NamedTuple):
    """A reply whose body has not been read yet. Header names are lower case."""

    status: int
    headers: dict[str, str]
    url: str
    chunks: Iterator[bytes]


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    url: str  # after redirects
    body: bytes
    truncated: bool

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self, shape: type[T]) -> T:
        """The body as `shape`. The error never quotes it: it may be somebody's login page."""
        origin = parse_url(self.url).origin
        if self.truncated:
            raise UpstreamError(f"The reply from {origin} is larger than {format_bytes(len(self.body))}.")
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            kind = "an HTML page, not JSON" if self.body.lstrip()[:1] == b"<" else "not the expected JSON"
            raise UpstreamError(f"The reply from {origin} is {kind}; check the URL.") from error


class HttpClient:
    """Requests to one service, over reused connections, from any thread.

    `authorization` and `query` are credentials. They go to `base_url`'s origin; to another one only if the
    guard has an allowlist, and then never from https to http.
    """

    def __init__(
        self,
        base_url: str,
        *,
        guard: Guard | None = None,
        authorization: str | None = None,
        query: Mapping[str, str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout_s: float = 30,
        transport: httpcore2.NetworkBackend | None = None,
    ) -> None:
        self.base = parse_url(base_url)
        self._timeout_s = timeout_s
        self._guard = guard or Guard()
        self._authorization, self._query = authorization, query or {}
        self._pool = httpcore2.ConnectionPool(
            ssl_context=_trusting(ca_file) if ca_file else None,
            max_connections=None,
            max_keepalive_connections=32,
            keepalive_expiry=15,
            network_backend=GuardedNetwork(self._guard, transport or httpcore2.SyncBackend()),
        )

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        json: object = None,
        redirects: bool = False,
        veto: Callable[[Url], None] | None = None,
        max_bytes: int = MAX_JSON_BYTES,
    ) -> Response:
        """One whole call within the time limit. Any status is a result; the body is cut at `max_bytes`."""
        if json is not None:
            body, headers = msgspec.json.encode(json), {"Content-Type": "application/json", **(headers or {})}
        with self.stream(
            method,
            url,
            params=params,
            headers=headers,
            body=body,
            redirects=redirects,
            veto=veto,
        ) as reply:
            content = bytearray()
            for chunk in reply.chunks:
                content += chunk
                if len(content) > max_bytes:
                    break
        truncated = len(content) > max_bytes
        del content[max_bytes:]
        return Response(reply.status, reply.headers, reply.url, bytes(content), truncated)

    @contextmanager
    def stream(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        redirects: bool = False,
        veto: Callable[[Url], None] | None = None,
        per_gap: bool = False,
    ) -> Iterator[Download]:
        """`url` is absolute, or a path under the base URL. With `per_gap`, each chunk restarts the clock.

        `veto` sees each URL, redirects included, before it is contacted, and raises to refuse it.
        """
        absolute = "://" in url.partition("?")[0]
        target = parse_url(url if absolute else f"{str(self.base).rstrip('/')}/{url.lstrip('/')}")
        target = _with_query(target, params or {})
        clock = Clock(self._timeout_s)
        for _ in range(MAX_REDIRECTS + 1):
            if veto:
                veto(target)
            reply = self._send(method, target, headers or {}, body, clock)
            try:
                received = {k.decode("latin-1").lower(): v.decode("latin-1") for k, v in reply.headers}
                if not (redirects and reply.status in REDIRECTS and "location" in received):
                    yield Download(reply.status, received, str(target), _read(reply, target, clock, per_gap))
                    return
            finally:
                reply.close()
            # As in a browser. A PUT that became a GET would be answered 200, and would have done nothing.
            if (reply.status == 303 and method != "HEAD") or (reply.status < 303 and method == "POST"):
                method, body = "GET", None
            target = self._redirected(target, received["location"])
        raise UpstreamError(f"{self.base.origin} redirected more than {MAX_REDIRECTS} times.")

    def _redirected(self, source: Url, location: str) -> Url:
        try:
            target = parse_url(urljoin(str(source), location))
        except ValueError as error:
            raise BlockedError(f"{source.origin} redirected to an invalid URL.") from error
        self._check_credentials(source, target)
        return target

    def _check_credentials(self, source: Url, target: Url) -> None:
        if not (self._authorization or self._query) or target.origin == source.origin:
            return
        if self._authorization and (source.scheme, target.scheme) == ("https", "http"):
            raise BlockedError(f"Credentials for {source.origin} are not sent in clear to {target.origin}.")
        if self._guard.allowlist is None:
            raise BlockedError(f"Credentials for {source.origin} are not sent to {target.origin}.")

    def _send(
        self, method: str, url: Url, headers: Mapping[str, str], body: bytes | None, clock: Clock
    ) -> httpcore2.Response:
        self._check_credentials(self.base, url)
        own = {"User-Agent": f"sparksleuth/{__version__}", "Accept": "application/json"}
        own["Accept-Encoding"] = "identity"  # without the header, a server may choose any
        own |= {name.title(): value for name, value in headers.items()} | {"Host": url.authority}
        if self._authorization:
            own["Authorization"] = self._authorization
        if body is not None or method in ("POST", "PUT", "PATCH"):
            own["Content-Length"] = str(len(body or b""))
        target = _with_query(url, self._query).target
        address = httpcore2.URL(scheme=url.scheme, host=url.host, port=url.port, target=target)
        with clock.running(url):
            request = httpcore2.Request(method, address, headers=list(own.items()), content=body)
            return self._pool.handle_request(request)

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _with_query(url: Url, params: Mapping[str, object]) -> Url:
    """Set each parameter that is not None, in place of any that the URL already has by that name."""
    if not (given := {name: value for name, value in params.items() if value is not None}):
        return url
    path, _, query = url.target.partition("?")
    kept = [pair for pair in parse_qsl(query, keep_blank_values=True) if pair[0] not in given]
    return url._replace(target=f"{path}?{urlencode([*kept, *given.items()])}")


def _trusting(ca_file: str | os.PathLike[str]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"Cannot use the CA file: {cause}.") from error
    return context


def _read(reply: httpcore2.Response, url: Url, clock: Clock, per_gap: bool) -> Iterator[bytes]:
    chunks = reply.iter_stream()
    while True:
        if per_gap:
            clock.restart()
        with clock.running(url):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk
