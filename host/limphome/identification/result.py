"""What an identification found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.identification.figures import AXES, OF_A_FOIL, Figures
from limphome.identification.fitting import DETERMINED_BELOW, Finding, Fit
from limphome.model.vehicle import Vehicle

_SIGMAS_95 = 1.96


class Estimate(NamedTuple):
    name: str
    unit: str
    before: float
    value: float
    low: float  # the 95% interval
    high: float
    determined: bool
    finding: Finding
    in_file: bool  # else no key of a vehicle file holds it


@dataclass(frozen=True, eq=False)
class Prediction:
    """Velocity two seconds ahead, through one log. Arrays are (windows, 6), in m/s and rad/s."""

    log: str
    held_out: bool
    time_s: Array
    measured: Array
    by_model: dict[str, Array]  # "held": as it was two seconds before; "before"; "fitted"
    axes: tuple[int, ...]  # those that were measured; the others hold zeros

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
        return [each.name for each in self.estimates if each.in_file and not each.determined]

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
    for at, (figure, finding) in enumerate(zip(figures.all, fit.findings, strict=True)):
        if finding is Finding.ABSENT:
            continue
        value = (fit.hull_values if figure.kind in OF_A_FOIL else fit.values)[at]
        before, centre = figure.start, fit.hull_values[at]
        sigma = np.sqrt(fit.covariance[at, at]) or figure.sigma
        if not figure.in_file and sigma > DETERMINED_BELOW * figure.sigma:
            finding = Finding.UNDETERMINED
        if finding is Finding.UNPHYSICAL:  # the logs say nothing credible about it
            centre, sigma = before, figure.sigma
        if figure.kind == "gain":
            thruster, side = figure.place
            before = figures.vehicle.file.thruster[thruster].gain[side]
            pair, slopes = [at, shared], before * fit.values[[shared, at]]
            sigma = np.sqrt(slopes @ fit.covariance[np.ix_(pair, pair)] @ slopes)
            value, centre = value * before * fit.values[shared], centre * slopes[0]
        low = min(max(centre - _SIGMAS_95 * sigma, figure.low), value)
        high = max(min(centre + _SIGMAS_95 * sigma, figure.high), value)
        numbers = float(before), float(value), float(low), float(high)
        determined = finding is Finding.FITTED
        found.append(
            Estimate(figure.name, figure.unit, *numbers, determined, finding, figure.in_file)
        )
    return found
