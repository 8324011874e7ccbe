"""Why a step did not happen, split by whose fault it is."""

from collections.abc import Sequence

from msgspec import Struct


class Violation(Struct, frozen=True):
    """One way in which data breaks its schema. It never quotes the value."""

    code: str
    path: str
    message: str


def summary(violations: Sequence[Violation]) -> str:
    """The first few, for a message."""
    return " ".join(f"{each.path}: {each.message}" for each in violations[:3])


class StepError(Exception):
    """The flow cannot go on from here with this data. Nothing has changed."""

    def __init__(
        self, code: str, message: str, *, node: str = "", violations: Sequence[Violation] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.node = node
        self.violations = violations


class NotAdmitted(StepError):
    """The sender's fault, found before anything moved.

    The codes, in the order of the checks: INVALID_EVENT, FORBIDDEN, INVALID_DATA, then
    GUARD_NOT_SATISFIED or a guard's EVALUATION_ERROR.
    """
