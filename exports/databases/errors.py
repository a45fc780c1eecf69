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


class FastWayClosedError(Exception):
    """This user or these values need a statement for each row, with typed parameters. The load starts again."""


class StartAgainError(Exception):
    """Another loader got there first, or a way proved closed. The work starts again from what is committed."""
