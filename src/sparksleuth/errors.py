"""Every error a user can meet. A message names the thing, the cause and a step that works."""

from collections.abc import Iterator
from contextlib import contextmanager


class SparksleuthError(Exception):
    """The command line exits with `exit_status`; the MCP server answers with `code` and `details`."""

    code = "access-or-upstream-failure"
    exit_status = 6

    def __init__(self, message: str, *, code: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.details = details


class UsageError(SparksleuthError):
    """The call itself is wrong: an argument, a setting, a thresholds or budgets file."""

    code = "invalid-argument"
    exit_status = 2


class InputError(SparksleuthError):
    """A log is missing, unreadable or not what it should be."""

    code = "invalid-event-log"
    exit_status = 4


class UpstreamError(SparksleuthError):
    """A service could not be reached, or refused."""

    exit_status = 4


class OutputError(SparksleuthError):
    """A result could not be written."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence names the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'in a clone of sparksleuth, run: pip install ".[{extra}]"'
        raise UsageError(f"This needs {error.name}; {advice}", code="not-configured") from error


def temporary_file_error(cause: OSError) -> OutputError:
    return OutputError(f"Cannot write a temporary file: {cause.strerror}. TMPDIR moves it.")
