"""Results, and how they compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Result:
    """`ours` and `theirs` hold a figure for each round. `target` is the advantage to reach."""

    case: str
    unit: str
    ours: Sequence[float]
    peer: str | None = None
    theirs: Sequence[float] = ()
    target: float | None = None

    @property
    def advantage(self) -> float | None:
        """Above 1, Waypost leads. More of a rate is better, and less of anything else."""
        if not self.theirs:
            return None
        ratio = median(self.ours) / median(self.theirs)
        return ratio if self.unit.endswith("/s") else 1 / ratio


def spread(figures: Sequence[float]) -> float:
    """From the lowest round to the highest, as a share of the median."""
    return (max(figures) - min(figures)) / median(figures)
