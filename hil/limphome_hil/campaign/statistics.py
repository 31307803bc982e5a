"""Success rates, with their uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.stats import binomtest


class Rate(NamedTuple):
    successes: int
    runs: int
    low: float  # Wilson's 95% interval
    high: float

    @property
    def share(self) -> float:
        return self.successes / self.runs

    def __str__(self) -> str:
        return (
            f"{self.share:.1%} ({self.successes} of {self.runs}; {self.low:.1%} to {self.high:.1%})"
        )


def rate(successes: Sequence[bool]) -> Rate:
    interval = binomtest(sum(successes), len(successes)).proportion_ci(method="wilson")
    return Rate(sum(successes), len(successes), float(interval.low), float(interval.high))


def mcnemar_p_value(ours: Sequence[bool], theirs: Sequence[bool]) -> float:
    """McNemar's exact test on the same runs: small if one method really fails more often."""
    differing = [mine for mine, other in zip(ours, theirs, strict=True) if mine != other]
    return float(binomtest(sum(differing), len(differing)).pvalue) if differing else 1.0
