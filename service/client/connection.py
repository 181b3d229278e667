"""HTTP requests, with typed responses and errors."""

import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import httpx
import msgspec
from pydantic import TypeAdapter, ValidationError

from wordgraft.core.errors import InvalidInput
from wordgraft.core.runtime.sync import write_atomically

from ..schemas.records import Task
from ..schemas.resources import ErrorResponse
from .errors import NotFound, Refused, Unreachable

TransferCallback = Callable[[int], None]  # receives the size in bytes of each transferred chunk
PathOrFile = str | os.PathLike[str] | IO[bytes]

_CONNECT_TIMEOUT_SECONDS = 10.0
_POLL_GRACE_SECONDS = 30.0  # the maximum delay of the response to a bounded wait
_JSON_HEADERS = {"Content-Type": "application/json"}

_get_type_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Connection:
    """Requests omit the `params` that are None, and raise Refused or Unreachable on failure."""

    def __init__(self, url: str, key: str, timeout: float | None) -> None:
        # These messages omit the values, which may hold credentials.
        try:
            base_url = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InvalidInput(f"The service URL is not valid: {error}.") from None
        if base_url.scheme not in ("http", "https") or not 0 < (base_url.port or 80) < 65536:
            raise InvalidInput("The service URL requires http or https, and a port of 1 to 65535.")
        if not key.isprintable():
            raise InvalidInput("The key contains a non-printable character.")
        self.url = str(base_url.copy_with(userinfo=b"")).rstrip("/")
        self.timeout = timeout
        self._http = httpx.Client(
            base_url=base_url,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            timeout=httpx.Timeout(timeout, connect=_CONNECT_TIMEOUT_SECONDS),
            verify=base_url.scheme != "http",  # loading certificates takes longer than a query
            trust_env=base_url.host not in ("localhost", "127.0.0.1", "::1"),  # bypass proxies
        )

    def close(self) -> None:
        self._http.close()

    def get[T](self, response_type: type[T], path: str, **params: Any) -> T:
        return self.request(response_type, "GET", path, **params)

    def request[T](
        self, response_type: type[T], method: str, path: str, body: Any = None, **params: Any
    ) -> T:
        """Send `body`, if any, as JSON, and return the response parsed as `response_type`."""
        options = {} if body is None else {"content": encode_json(body), "headers": _JSON_HEADERS}
        with self._open_response(method, path, params, **options) as response:
            return self._parse_response(response_type, response)

    def request_bytes(self, method: str, path: str) -> bytes:
        with self._open_response(method, path, {}) as response:
            return response.read()

    def upload(self, path: str, chunks: Iterable[bytes], content_type: str, **params: Any) -> Task:
        """Stream `chunks` as the body of a POST, and return the queued task."""
        headers = {"Content-Type": content_type}
        with self._open_response("POST", path, params, content=chunks, headers=headers) as response:
            return self._parse_response(Task, response)

    def download(
        self,
        path: str,
        destination: PathOrFile,
        progress: TransferCallback | None,
        use_gzip: bool = False,
        **params: Any,
    ) -> int:
        """Write the response body to `destination`, and return the number of bytes received."""
        byte_count = 0
        with self._open_response("GET", path, params) as response, ExitStack() as stack:
            file: Any = stack.enter_context(_open_destination(destination))
            if use_gzip:
                file = stack.enter_context(gzip.GzipFile("", "wb", 1, file))
            for chunk in response.iter_bytes():
                file.write(chunk)
                byte_count += len(chunk)
                if progress:
                    progress(len(chunk))
        return byte_count

    def poll_task(self, task_id: int, wait_seconds: float) -> Task:
        """Return the task once it is done, or its current state after `wait_seconds`."""
        params = {"wait": True, "timeout": wait_seconds}
        # A connection that is dropped without a reset would otherwise block the read forever.
        timeout = httpx.Timeout(
            wait_seconds + _POLL_GRACE_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS
        )
        if self.timeout is not None:
            timeout.read = min(self.timeout, _POLL_GRACE_SECONDS) + wait_seconds
        with self._open_response("GET", f"/tasks/{task_id}", params, timeout=timeout) as response:
            return self._parse_response(Task, response)

    @contextmanager
    def _open_response(
        self, method: str, path: str, params: Mapping[str, Any], **options: Any
    ) -> Iterator[httpx.Response]:
        params = {name: value for name, value in params.items() if value is not None}
        try:
            with self._http.stream(method, path, params=params, **options) as response:
                if not response.is_success:
                    detail = self._parse_response(ErrorResponse, response).error
                    error_type = NotFound if response.status_code == 404 else Refused
                    raise error_type(response.status_code, detail.code, detail.message)
                yield response
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unreachable(f"No response from {self.url}: {cause}.") from error

    def _parse_response[T](self, response_type: type[T], response: httpx.Response) -> T:
        try:
            return _get_type_adapter(response_type).validate_json(response.read())
        except ValidationError as error:
            status = f"{response.status_code} {response.reason_phrase}"
            message = f"{self.url} returned {status}, and the body is not a Wordgraft response."
            raise Refused(response.status_code, "unexpected_reply", message) from error


def _convert_to_builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy arrays and scalars
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_unset=True)
    raise TypeError(f"A value of type {type(value).__name__} is not JSON serializable.")


encode_json = msgspec.json.Encoder(enc_hook=_convert_to_builtin).encode


@contextmanager
def _open_destination(destination: PathOrFile) -> Iterator[IO[bytes]]:
    """Replace a regular file atomically, so that a failed download preserves its contents."""
    if not isinstance(destination, str | os.PathLike):
        yield destination
        return
    path = Path(destination)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    with write_atomically(path.resolve()) as file:
        yield file
