from __future__ import annotations


class Error(Exception):
    """A fault that the user can cure. The message reads "place: finding; remedy"."""

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        line: int | None = None,
        row: int | None = None,
        finding: str = "",
        remedy: str = "",
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.row = row
        self.finding = finding or message
        self.remedy = remedy


class DataError(Error):
    """The bytes arrived and are wrong."""


class IoError(Error, OSError):
    """The bytes could not be read or written."""


class UsageError(Error, ValueError):
    """A wrong option or call."""


def usage_error(finding: str, remedy: str) -> UsageError:
    return UsageError(f"{finding}; {remedy}", finding=finding, remedy=remedy)
