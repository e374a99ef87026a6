"""From an address to a connected socket."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import ssl
import struct
import sys
import time
from dataclasses import dataclass
from typing import Any

import msgpack

from .errors import DisconnectedError, Error, _from_text

SYSTEM_ADDRESS = "unix:/run/linalgd/linalgd.sock"
_MOST_PROBE_BYTES = 4096


@dataclass(frozen=True)
class TlsFiles:
    ca: str | None
    certificate: str | None
    key: str | None


def setting(given: str | os.PathLike[str] | None, variable: str) -> str | None:
    """An argument, or else an environment variable that is not empty."""
    return os.fspath(given) if given is not None else os.environ.get(variable) or None


def dial(address: str | None, files: TlsFiles, timeout: float) -> tuple[socket.socket, str]:
    """A non-blocking socket that a token may be sent on, and the address that it reached."""
    failures = []
    for candidate in [address] if address is not None else _default_addresses():
        try:
            link = _open(candidate, files, timeout)
        except Error:
            raise
        except OSError as error:
            failures.append(f"cannot connect to {candidate}: {_explain(error)}")
        else:
            link.setblocking(False)
            return link, candidate
    hint = " (LINALGD_ADDRESS names a daemon elsewhere)" if address is None else ""
    raise DisconnectedError("; ".join(failures) + hint)


def _default_addresses() -> list[str]:
    folder = os.environ.get("XDG_RUNTIME_DIR")
    return [f"unix:{folder}/linalgd.sock", SYSTEM_ADDRESS] if folder else [SYSTEM_ADDRESS]


def _explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message}"
    if isinstance(error, ssl.SSLEOFError):
        return "it hung up on the TLS handshake"
    return error.strerror or str(error)


def _open(address: str, files: TlsFiles, timeout: float) -> socket.socket:
    scheme, _, place = address.partition(":")
    if scheme == "unix" and place:
        return _open_unix(place, timeout)
    host, _, port = place.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    has_port = port.isascii() and port.isdigit() and int(port) < 65536
    if scheme not in ("tcp", "tls") or not host or not has_port or (":" in host and not bracketed):
        raise ValueError(
            f"{address!r} is no address: write unix:PATH, tcp:HOST:PORT or tls:HOST:PORT, "
            "with an IPv6 host in brackets"
        )
    host = host[1:-1] if bracketed else host
    context = _tls_context(files) if scheme == "tls" else None
    link = socket.create_connection((host, int(port)), timeout)
    _tune_tcp(link)
    if context:
        return context.wrap_socket(link, server_hostname=host)
    try:
        _require_plain_port(link, address, timeout)
    except BaseException:
        link.close()
        raise
    return link


def _require_plain_port(link: socket.socket, address: str, timeout: float) -> None:
    """A tcp: address may be a mistake for tls:, or name some other service."""
    code, cause = "disconnected", "what answers there does not speak linalgd's protocol"
    try:
        # Without the line ends, a service that reads lines, as HTTP does, would stay silent.
        link.sendall(msgpack.packb([0, 0, "hello", [{"probe": True, "client": "\r\n\r\n"}]]))
        kind, number, error, result = _receive(link, timeout)
        if [kind, number, error] == [1, 0, None] and result["port"] == "linalgd tcp":
            return
        if isinstance(error, str) and ": " in error:
            code, _, cause = error.partition(": ")
    except socket.timeout:
        cause = f"it has not answered within {timeout} s"
    except OSError as failure:
        cause = _explain(failure)
    except (ValueError, TypeError, LookupError, msgpack.UnpackException):
        pass
    raise _from_text(
        f"{code}: no token was sent, since {address} did not answer as a plain linalgd port: {cause}"
    )


def _receive(link: socket.socket, timeout: float) -> Any:
    unpacker = msgpack.Unpacker(max_buffer_size=_MOST_PROBE_BYTES)
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        link.settimeout(left)
        if not (data := link.recv(_MOST_PROBE_BYTES)):
            raise ConnectionError("it hung up")
        unpacker.feed(data)
        for message in unpacker:
            return message
    raise socket.timeout


def _open_unix(path: str, timeout: float) -> socket.socket:
    if not hasattr(socket, "AF_UNIX"):
        raise OSError("this system has no Unix sockets")
    link = socket.socket(socket.AF_UNIX)
    try:
        link.settimeout(timeout)
        deadline = time.monotonic() + timeout
        # With a timeout, a full backlog refuses at once.
        while (failure := link.connect_ex(path)) == errno.EAGAIN and time.monotonic() < deadline:
            time.sleep(0.01)
        if failure:
            raise OSError(failure, os.strerror(failure))
    except BaseException:
        link.close()
        raise
    _tune(link, socket.SOL_SOCKET, "SO_SNDBUF", 1 << 20)
    return link


def _tune(link: socket.socket, level: int, name: str, value: int | bytes) -> None:
    """Not every system has every option, and none is essential."""
    with contextlib.suppress(AttributeError, OSError):
        link.setsockopt(level, getattr(socket, name), value)


def _tune_tcp(link: socket.socket) -> None:
    _tune(link, socket.IPPROTO_TCP, "TCP_NODELAY", 1)
    # However this process ends, the daemon sees a reset and stops its work at once.
    _tune(link, socket.SOL_SOCKET, "SO_LINGER", struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0))
    # A box that vanishes in the middle of a long job is noticed within two minutes.
    _tune(link, socket.SOL_SOCKET, "SO_KEEPALIVE", 1)
    _tune(link, socket.IPPROTO_TCP, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE", 60)
    _tune(link, socket.IPPROTO_TCP, "TCP_KEEPINTVL", 10)
    _tune(link, socket.IPPROTO_TCP, "TCP_KEEPCNT", 6)


def _tls_context(files: TlsFiles) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.hostname_checks_common_name = False
    try:
        if files.ca:
            context.load_verify_locations(files.ca)
        else:
            context.load_default_certs()
    except OSError as error:
        raise ValueError(f"cannot use {files.ca} as the authorities: {_explain(error)}") from None
    if files.key and not files.certificate:
        raise ValueError(f"the key {files.key} comes without a certificate")
    if files.certificate:
        try:
            context.load_cert_chain(files.certificate, files.key, password="")
        except OSError as error:
            key = files.key or files.certificate
            raise ValueError(
                f"cannot use the certificate {files.certificate} with the key in {key}: {_explain(error)}"
            ) from None
    return context
