"""The exceptions for the daemon's error codes. Each is also the built-in or NumPy exception that fits."""

from __future__ import annotations

from numpy.linalg import LinAlgError


class Error(Exception):
    """A request failed. `code` is the protocol's name for the cause.

    `batch_index` is the flat index of the matrix at fault, if there is one.
    """

    code = "internal"
    batch_index: int | None = None


class InvalidArgumentError(Error, ValueError):
    code = "invalid_argument"


class OutOfBoundsError(InvalidArgumentError, IndexError):
    """A remote array of indices has one that is out of range."""


class NotFoundError(Error, LookupError):
    code = "not_found"


class UnauthenticatedError(Error, PermissionError):
    code = "unauthenticated"


class PermissionDeniedError(Error, PermissionError):
    code = "permission_denied"


class TooLargeError(Error, MemoryError):
    code = "too_large"


class QuotaExceededError(Error, MemoryError):
    code = "quota_exceeded"


class CancelledError(Error):
    code = "cancelled"


class DeadlineExceededError(Error, TimeoutError):
    code = "deadline_exceeded"


class UnavailableError(Error):
    code = "unavailable"


class DeviceLostError(Error):
    code = "device_lost"


class DisconnectedError(Error, ConnectionError):
    """No daemon was reached, or the connection has ended."""

    code = "disconnected"


class NotFiniteError(Error, LinAlgError, ValueError):
    code = "not_finite"


class NotPositiveDefiniteError(Error, LinAlgError):
    code = "not_positive_definite"


class SingularError(Error, LinAlgError):
    code = "singular"


class NoConvergenceError(Error, LinAlgError):
    code = "no_convergence"


class UnseenFailureWarning(RuntimeWarning):
    """Work that nothing waited for has failed, and nothing has raised its error."""


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def _from_text(text: str, context: str = "", is_about_index: bool = False) -> Error:
    """The exception for the wire's "code: message"."""
    code, _, message = text.partition(": ")
    if is_about_index:
        return OutOfBoundsError(message + context)
    if code in _BY_CODE:
        return _BY_CODE[code](message + context)
    error = Error(text + context)
    error.code = code
    return error
