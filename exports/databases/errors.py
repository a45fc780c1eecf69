"""The errors by which the parts of this package steer each other."""

from exports.common.errors import DataError


class RefusedError(DataError):
    """The database understood a statement and would not carry it out."""

    def __init__(self, database: str, reason: str, state: str, code: int) -> None:
        super().__init__(f"The database {database!r} refused: {reason}")
        self.reason = reason
        self.state = state
        self.code = code

    @property
    def is_conflict(self) -> bool:
        return self.state.startswith("23")

    @property
    def is_about_statement(self) -> bool:
        """Syntax, names or privileges, as opposed to the values of some row."""
        return self.state.startswith(("42", "0A", "25"))


class RowByRowNeededError(Exception):
    """The load must start again with a statement for each row, for this user or for these values."""


class StartAgainError(Exception):
    """The work must start again from what is committed: another loader came first, or the ledger is barred."""


class SlowWayError(Exception):
    """The database's fastest way in is barred, so loads go through pyodbc. The text tells people why."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Rows go in by INSERT statements, which is several times slower, because {reason}.")
