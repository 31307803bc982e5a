"""What an identification found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.identification.figures import AXES, Figures
from limphome.identification.fitting import Fit
from limphome.model.vehicle import Vehicle

_SIGMAS_95 = 1.96
_DETERMINED_BELOW = 0.7  # of the doubt that there was before


class Estimate(NamedTuple):
    name: str
    unit: str
    before: float
    value: float
    low: float  # the 95% interval
    high: float
    determined: bool


@dataclass(frozen=True, eq=False)
class Prediction:
    """Velocity two seconds ahead, through one log. Arrays are (windows, 6), in m/s and rad/s."""

    log: str
    held_out: bool
    time_s: Array
    measured: Array
    by_model: dict[str, Array]  # "held": as it was two seconds before; "before"; "fitted"

    def rms_error(self, model: str) -> Array:
        return np.asarray(np.sqrt(np.mean((self.by_model[model] - self.measured) ** 2, axis=0)))


@dataclass(frozen=True, eq=False)
class Identification:
    vehicle: Vehicle | None  # None when the logs would not give one; `verdict` says why
    verdict: str
    notes: list[str]
    estimates: list[Estimate] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    report: Path | None = None

    @property
    def identified(self) -> bool:
        return self.vehicle is not None

    @property
    def undetermined(self) -> list[str]:
        return [each.name for each in self.estimates if not each.determined]

    def summary(self) -> dict[str, object]:
        return {
            "identified": self.identified,
            "verdict": self.verdict,
            "notes": self.notes,
            "estimates": [each._asdict() for each in self.estimates],
            "undetermined": self.undetermined,
            "prediction_error": [
                {"log": each.log, "held_out": each.held_out}
                | {
                    model: dict(zip(AXES, each.rms_error(model).tolist(), strict=True))
                    for model in each.by_model
                }
                for each in self.predictions
            ],
            "report": self.report and str(self.report),
        }


def estimates_of(figures: Figures, fit: Fit) -> list[Estimate]:
    """A thruster's gain is given whole, as in the file: its own share times that of all."""
    (shared,) = figures.where("shared gain")
    found = []
    for at in np.flatnonzero(fit.free):
        figure, value = figures.all[at], float(fit.values[at])
        before, sigma = float(figure.start), float(np.sqrt(fit.covariance[at, at]))
        if figure.kind == "shared gain":
            continue
        # What the logs leave open beside the overall scale, which they seldom fix.
        with_scale = fit.covariance[at, shared] ** 2 / fit.covariance[shared, shared]
        own_sigma = np.sqrt(max(sigma**2 - with_scale, 0.0))
        determined = bool(own_sigma < _DETERMINED_BELOW * max(figure.sigma, abs(value - before)))
        if figure.kind in ("mass", "linear drag", "quadratic drag", "coupling"):
            determined &= figure.place[0] not in fit.calmed
        if figure.kind == "gain":
            thruster, side = figure.place
            before = figures.vehicle.file.thruster[thruster].gain[side]
            pair, slopes = [at, shared], before * fit.values[[shared, at]]
            sigma = float(np.sqrt(slopes @ fit.covariance[np.ix_(pair, pair)] @ slopes))
            value *= float(slopes[0])
        low = float(max(value - _SIGMAS_95 * sigma, figure.low))
        high = float(min(value + _SIGMAS_95 * sigma, figure.high))
        found.append(Estimate(figure.name, figure.unit, before, value, low, high, determined))
    return found
