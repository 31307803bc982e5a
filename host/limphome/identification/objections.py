"""Why a fit must not be flown, and what its user should know of one that may be."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.identification.channels import miswiring, sides_are_unproven
from limphome.identification.figures import AXES, OF_AN_AXIS, Figures
from limphome.identification.fitting import Finding, Fit
from limphome.identification.result import Prediction
from limphome.identification.windows import Windows
from limphome.model.vehicle import Vehicle

_CHECK_CHANNELS = "Check the order and signs of the thrusters, and the log's frame."
_CHECK_FILE = "Check that the file is this vehicle's, and the units of the file and of the log."
# Of the other thrusters' gain.
_FAULTY_BELOW, _WEAK_BELOW, _STRONG_ABOVE = 0.35, 0.65, 1.5
_WIDEST_RATIO = 2.3  # of the strongest thruster's gain to the weakest's
_FOLLOWS_BELOW, _USELESS_ABOVE = 0.7, 0.9  # of the error of a held velocity
_WORSE_ABOVE = 1.1  # of the error of the file before
_MISALIGNED_DEG = 10.0


def channels_objection(vehicle: Vehicle, logs: Sequence[Windows], notes: list[str]) -> str | None:
    """A lesser doubt is added to the notes."""
    if order := miswiring(vehicle, logs):
        return (
            f"the logs move as if {order.described(vehicle.thruster_names)}. "
            f"{_CHECK_CHANNELS} If they are right, fit a log from before the fault."
        )
    if sides_are_unproven(vehicle, logs):
        if vehicle.dynamics.planar and vehicle.dynamics.in_fluid:  # turning is half of a boat
            return "the logs turn too little to tell port from starboard. Log turns both ways too."
        notes.append("The logs do not tell port from starboard. Check that by other means.")
    return None


def objection(figures: Figures, fit: Fit, predictions: Sequence[Prediction]) -> str | None:
    """A fault written into the file would never be diagnosed."""
    names, shares = np.array(figures.vehicle.thruster_names), _shares(figures, fit)
    if len(faulty := names[shares.min(axis=1) < _FAULTY_BELOW]):
        return (
            f"in these logs {', '.join(faulty)} gave little thrust, or pushed the wrong way. "
            f"{_CHECK_CHANNELS} If they and the file's geometry are right, fit a log from before "
            "the fault."
        )
    means = shares.mean(axis=1)
    if len(strong := names[(means > _STRONG_ABOVE) & (means > _WIDEST_RATIO * means.min())]):
        return (
            f"in these logs {', '.join(strong)} gave over twice what another did. "
            "Check the thrust curves in the file, and the units of the thrust in the log."
        )
    if min(_ratios(predictions, "held").values()) > _FOLLOWS_BELOW:
        return f"the motion in these logs does not follow the thrust. {_CHECK_CHANNELS}"
    (scale,) = figures.where("shared gain")
    if fit.findings[scale] is Finding.UNPHYSICAL:
        size = "far less" if _speed_share(predictions) < 1 else "far more"
        return f"the vehicle moved {size} than this thrust would move its mass. {_CHECK_FILE}"
    # Roll and pitch are often left to buoyancy and a tether, and tell little about the file.
    driven = [axis for axis in predictions[0].axes if axis not in (3, 4)]
    unphysical = [axis for axis in _axes_with(figures, fit, Finding.UNPHYSICAL) if axis in driven]
    if 2 * len(unphysical) > len(driven):
        return (
            f"no hull of this weight and size has the {_listed(unphysical)} of these logs. "
            + _CHECK_FILE
        )
    if np.mean(np.log(list(_ratios(predictions, "before").values()))) > np.log(_WORSE_ABOVE):
        return "no physical figures predict these logs better than the file's own. Keep the file."
    return None


def cautions(figures: Figures, fit: Fit, predictions: Sequence[Prediction]) -> list[str]:
    shares = _shares(figures, fit).min(axis=1)
    notes = [
        f"{name} gives only {share:.0%} of what the others do. Inspect it: the fitted file takes "
        "that as normal."
        for name, share in zip(figures.vehicle.thruster_names, shares, strict=True)
        if share < _WEAK_BELOW
    ]
    if loose := [axis for axis in _axes_with(figures, fit, Finding.UNPHYSICAL) if axis in (3, 4)]:
        notes.append(
            f"The thrust in these logs does not explain their {_listed(loose)}, so they do not "
            "confirm the order of the thrusters that work it. Do not plan such turns."
        )
    for finding, what in (
        (Finding.UNPHYSICAL, "No physical value fits the logs, so these keep the file's: {}."),
        (
            Finding.EVENED,
            "The hull does not turn broadside at speed, as unequal masses would make it. So that "
            "the file does not either, these were brought toward the surge mass: {}.",
        ),
    ):
        if found := [f for f, its in zip(figures.all, fit.findings, strict=True) if its is finding]:
            notes.append(what.format("; ".join(each.name for each in found)))
    if len(places := figures.where("misalignment")):
        weights = 1 / fit.covariance.diagonal()[places]
        angle_deg = np.average(fit.hull_values[places], weights=weights)
        if abs(angle_deg) - 3 / np.sqrt(weights.sum()) > _MISALIGNED_DEG:
            notes.append(
                f"The logged velocity points {abs(angle_deg):.0f}° to "
                f"{'starboard' if angle_deg > 0 else 'port'} of the hull's. Check the compass, and "
                "how the velocity sensor is mounted."
            )
    if poor := [a for a, ratio in _ratios(predictions, "held").items() if ratio > _USELESS_ABOVE]:
        notes.append(f"The model predicts {_listed(poor)} no better than a held velocity.")
    return notes


def _speed_share(predictions: Sequence[Prediction]) -> float:
    """How lively the vehicle was, beside what the file expected."""
    first = predictions[0]
    return float(np.linalg.norm(first.measured) / np.linalg.norm(first.by_model["before"]))


def _shares(figures: Figures, fit: Fit) -> Array:
    """(thrusters, 2): each one's gain beside the others', which way it pushes."""
    gains = figures.model(fit.values).gains
    gains = np.where(figures.vehicle.dynamics.force_low_n[:, None] < 0, gains, gains[:, :1])
    return gains / max(float(np.median(gains)), 0.1)


def _ratios(predictions: Sequence[Prediction], other: str) -> dict[int, float]:
    """For each axis, the fitted file's error over that of the other model."""
    fitted_on = [each for each in predictions if not each.held_out]
    fitted, others = (
        np.sqrt(np.mean([each.rms_error(model) ** 2 for each in fitted_on], axis=0)) + 1e-9
        for model in ("fitted", other)
    )
    return {axis: fitted[axis] / others[axis] for each in fitted_on for axis in each.axes}


def _axes_with(figures: Figures, fit: Fit, finding: Finding) -> list[int]:
    places = [at for at in figures.where(*OF_AN_AXIS) if fit.findings[at] is finding]
    return sorted({figures.all[at].place[0] for at in places})


def _listed(axes: Sequence[int]) -> str:
    *first, last = (AXES[axis] for axis in axes)
    return f"{', '.join(first)} and {last}" if first else last
