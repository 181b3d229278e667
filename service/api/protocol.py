"""uvicorn's httptools protocol, with connection limits and timeouts, and without upgrades.

uvicorn has no header size limit, header timeout or write timeout, and drops an upgrade's body.
"""

import asyncio
import fcntl
import sys
import termios
from contextlib import suppress
from http import HTTPStatus

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from . import limits
from .errors import build_error_response

_WRITE_CHECKS_PER_TIMEOUT = 30


def _count_unsent_bytes(transport: asyncio.Transport) -> int:
    """Count the bytes in the transport's buffer and, on Linux, in the socket's send queue.

    The queue holds megabytes, so the buffer alone would make a slow reader appear stalled.
    """
    byte_count = transport.get_write_buffer_size()
    with suppress(OSError):
        descriptor = transport.get_extra_info("socket").fileno()
        queue_size = fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
        byte_count += int.from_bytes(queue_size, sys.byteorder)
    return byte_count


class LimitedHttpProtocol(HttpToolsProtocol):
    # The size so far of the request line and headers, or None while they are not being read.
    _header_bytes: int | None = None
    _is_reading_body = False
    _header_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_header_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_header_timer()
        self._cancel_write_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        # The read in which a request begins is not counted: most of it may be an earlier body.
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        was_reading_body = self._is_reading_body
        try:
            self._feed_parser(data)
        except httptools.HttpParserError:
            return self._reject_invalid_request()
        if (self._header_bytes or 0) > limits.MAX_HEADER_BYTES:
            return self._reject_invalid_request()
        if self.cycle is None or self.cycle.response_complete:
            if was_reading_body and self._header_bytes is None:
                # The response is already sent, and the rest of the body is being discarded.
                self.timeout_keep_alive_task = self.loop.call_later(
                    self.timeout_keep_alive, self.timeout_keep_alive_handler
                )
            else:
                self._start_header_timer()
        return None

    def _feed_parser(self, data: bytes | memoryview) -> None:
        """httptools skips the body of an upgrade request, so its headers are parsed again."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = memoryview(data)[upgrade.args[0] :]
            headers = self._build_headers_without_upgrade()
            # The old parser considers the request complete, and possibly the connection closed.
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            self.parser.feed_data(headers)

    def _build_headers_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version()
        if method == b"CONNECT":
            raise httptools.HttpParserError("CONNECT is an upgrade regardless of its headers.")
        request_line = b"%s %s HTTP/%s" % (method, self.url, version.encode())
        header_lines = (b": ".join(header) for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([request_line, *header_lines, b"", b""])

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._header_bytes, self._is_reading_body = None, True
            self._cancel_header_timer()
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self._is_reading_body:
            self._is_reading_body = False
            super().on_message_complete()

    def _start_header_timer(self) -> None:
        """A running timer is not restarted, so slowly arriving bytes do not extend the timeout."""
        if self._header_timer is None:
            timeout = limits.HEADER_TIMEOUT_SECONDS
            self._header_timer = self.loop.call_later(timeout, self._handle_header_timeout)

    def _cancel_header_timer(self) -> None:
        if self._header_timer is not None:
            self._header_timer.cancel()
            self._header_timer = None

    def _handle_header_timeout(self) -> None:
        if self._header_bytes is None:  # a 408 would be read as the next request's response
            self.transport.close()
        else:
            timeout = limits.HEADER_TIMEOUT_SECONDS
            message = f"The request line and headers did not arrive within {timeout:g} seconds."
            self._close_with_error(HTTPStatus.REQUEST_TIMEOUT, "header_timeout", message)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._cancel_write_timer()
        self._check_write_progress(previous_byte_count=-1, idle_check_count=0)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._cancel_write_timer()

    def _check_write_progress(self, previous_byte_count: int, idle_check_count: int) -> None:
        """Abort the connection once the client has accepted no data for WRITE_TIMEOUT_SECONDS."""
        byte_count = _count_unsent_bytes(self.transport)
        idle_check_count = idle_check_count + 1 if byte_count == previous_byte_count else 0
        if idle_check_count == _WRITE_CHECKS_PER_TIMEOUT:
            self.transport.abort()  # close() would wait for the buffer to drain
            return
        interval = limits.WRITE_TIMEOUT_SECONDS / _WRITE_CHECKS_PER_TIMEOUT
        self._write_timer = self.loop.call_later(
            interval, self._check_write_progress, byte_count, idle_check_count
        )

    def _cancel_write_timer(self) -> None:
        if self._write_timer is not None:
            self._write_timer.cancel()
            self._write_timer = None

    def _reject_invalid_request(self) -> None:
        message = (
            "The request is not valid HTTP, or its URL and headers are over "
            f"{limits.MAX_HEADER_BYTES:,} bytes. Percent-encode words in a URL, as "
            "`curl -G --data-urlencode` does."
        )
        self.logger.warning("Invalid HTTP request received.")
        self._close_with_error(HTTPStatus.BAD_REQUEST, "invalid_request", message)

    def _close_with_error(self, status: HTTPStatus, code: str, message: str) -> None:
        if self.transport.is_closing():
            return
        response = build_error_response(status, code, message, {"Connection": "close"})
        status_line = f"HTTP/1.1 {status.value} {status.phrase}".encode()
        lines = [status_line, *map(b": ".join, response.raw_headers), b"", response.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()
