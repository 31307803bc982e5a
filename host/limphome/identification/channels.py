"""Finds channels that are swapped, mirrored or out of order, before a fit can bend around them.

Each axis's motion is regressed on the force that an order of the channels would put on it. That
needs the thrusters' geometry, and of the hull's figures only their rough size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from limphome.arrays import Array, Indices
from limphome.identification.track import HORIZON_S
from limphome.identification.windows import CHECKPOINTS, Windows
from limphome.model import scales
from limphome.model.vehicle import Vehicle

_SPAN_S = 1.0
_DULLEST, _LIVELIEST = 0.35, 3.0  # how an axis may answer a force, beside what the file expects
_CANCELLED = 0.03  # the variance of a sum of forces, beside the sum of their variances
_UNEXPLAINED = 0.05  # the share of any axis's motion that no order can be asked to explain
# Scores are sums over the axes of the logarithm of the motion's variance over the error's.
_PER_CHANGE = 0.04  # orders that a mixer cannot tell apart give way to the simplest
_PLAINLY_BETTER, _TELLS_SIDES = 0.3, 0.15
_SIDES = (1, -1, 1)


@dataclass(frozen=True, eq=False)
class Order:
    thrusters: Indices  # the one that each channel drives
    signs: Indices

    def described(self, names: Sequence[str]) -> str:
        drives, parts = self.thrusters.tolist(), []
        for channel, thruster in enumerate(drives):
            if drives[thruster] != channel:
                parts.append(f"the channel given as {names[channel]} drives {names[thruster]}")
            elif channel < thruster:
                parts.append(f"{names[channel]} and {names[thruster]} are swapped")
        mirrored = [names[at] for at in np.sort(self.thrusters[self.signs < 0])]
        if len(mirrored) == len(names) > 1:
            parts.append("every channel is mirrored")
        elif mirrored:
            parts.append(f"{', '.join(mirrored)} {'are' if mirrored[1:] else 'is'} mirrored")
        return "; ".join(parts)


def miswiring(vehicle: Vehicle, logs: Sequence[Windows]) -> Order | None:
    """An order of the channels that explains the motion plainly better than the one given."""
    lead, best = _best_order(vehicle, logs)
    swapped = _reflected(vehicle, _SIDES)
    sides_fit = _lead(vehicle, logs, swapped) > _TELLS_SIDES
    # A short log may want more changes beside the swap; the next try will show if they are real.
    if lead > _PLAINLY_BETTER and not (sides_fit and (best.thrusters == swapped.thrusters).all()):
        return best
    return swapped if sides_fit else None


def sides_are_unproven(vehicle: Vehicle, logs: Sequence[Windows]) -> bool:
    """Whether the logs would look much the same with port and starboard swapped."""
    swapped = _reflected(vehicle, _SIDES)
    return bool(np.diff(swapped.thrusters).min(initial=1) < 0) and (
        _lead(vehicle, logs, swapped) > -_TELLS_SIDES
    )


def _lead(vehicle: Vehicle, logs: Sequence[Windows], order: Order) -> float:
    thrusters = np.array([order.thrusters, np.arange(len(order.signs))])
    other, given = _Judge(vehicle, logs).scores(thrusters, np.ones_like(thrusters))
    return float(other - given)


def _best_order(vehicle: Vehicle, logs: Sequence[Windows]) -> tuple[float, Order]:
    """With its lead over the order given, with or without one thruster."""
    judge = _Judge(vehicle, logs)
    given, *mistakes = _usual_mistakes(vehicle)
    found = [judge.improved(given)]
    found += [(score - 2 * _PER_CHANGE, order) for score, order in map(judge.improved, mistakes)]
    score, best = max(found, key=lambda each: each[0])
    # A dead thruster is the likelier cause, where it explains as much. The fit will name it.
    signs = 1 - np.eye(len(given.signs) + 1, len(given.signs), dtype=np.int64)
    return score - float(judge.scores(np.tile(given.thrusters, (len(signs), 1)), signs).max()), best


def _reflected(vehicle: Vehicle, reflection: tuple[int, int, int]) -> Order:
    """Each channel drives the thruster opposite. No change, if the layout is not symmetric."""
    places_m = np.array([each.position_m for each in vehicle.file.thruster])
    opposite = np.linalg.norm(places_m[:, None] * reflection - places_m, axis=2).argmin(axis=1)
    same = np.arange(len(places_m))
    return Order(opposite if len(set(opposite)) == len(same) else same, np.ones_like(same))


def _usual_mistakes(vehicle: Vehicle) -> Iterator[Order]:
    """None, first. Then those of many channels at once, which single steps would not reach."""
    same = np.arange(len(vehicle.thruster_names))
    reflected = (_reflected(vehicle, each).thrusters for each in (_SIDES, (-1, 1, 1), (-1, -1, 1)))
    for thrusters in (same, *reflected, same[::-1], np.roll(same, 1), np.roll(same, -1)):
        yield from (Order(thrusters, np.full(len(same), sign)) for sign in (1, -1))


class _Judge:
    def __init__(self, vehicle: Vehicle, logs: Sequence[Windows]) -> None:
        dynamics = vehicle.dynamics
        axes = [axis for axis in dynamics.axes if any(log.seen[axis] for log in logs)]
        self._ends_n = np.c_[dynamics.force_high_n, dynamics.force_low_n]
        self._wrench_per_n = dynamics.wrench_per_n[axes]
        at = round(CHECKPOINTS * _SPAN_S / HORIZON_S) - 1
        ends_n = np.where(self._ends_n == 0, np.inf, self._ends_n).ravel()
        pushes = [log.pushes_n(_SPAN_S) / ends_n for log in logs]
        products = []
        for axis in axes:
            rows = [
                np.c_[log.held[:, at, axis], log.measured[:, at, axis], push[:, axis]]
                for log, push in zip(logs, pushes, strict=True)
                if log.seen[axis]
            ]
            before, rest = np.hsplit(np.concatenate(rows), [1])
            # What the speed before explains is taken out of both the motion and the pushes.
            known = np.c_[before, before * np.abs(before), np.ones(len(before))]
            rest = rest - known @ np.linalg.lstsq(known, rest, rcond=None)[0]
            products.append(rest.T @ rest + 1e-12 * np.eye(rest.shape[1]))
        self._products = np.array(products)
        sluggishness = dynamics.mass.diagonal() / _SPAN_S + dynamics.linear_drag.diagonal() / 2
        self._liveliest = _LIVELIEST / sluggishness[axes, None]
        sluggishness += dynamics.quadratic_drag.diagonal() * scales.top_speeds(dynamics) / 2
        # Heave, roll and pitch may not answer at all: thrust often only holds them where they are.
        self._dullest = (_DULLEST * np.array([1, 1, 0, 0, 0, 1]) / sluggishness)[axes, None]

    def improved(self, start: Order) -> tuple[float, Order]:
        """By the best mirroring of one channel, or swap of two, for as long as one helps."""
        count, order = len(start.signs), start
        pairs = list(combinations(range(count), 2))
        sources = np.tile(np.arange(count), (1 + count + 2 * len(pairs), 1))  # the first stays
        flips = np.ones_like(sources)
        flips[1 : 1 + count] -= 2 * np.eye(count, dtype=np.int64)
        for row, (a, b) in zip(range(1 + count, len(flips), 2), pairs, strict=True):
            sources[row : row + 2, [a, b]], flips[row + 1, [a, b]] = (b, a), -1
        while True:
            thrusters, signs = order.thrusters[sources], order.signs[sources] * flips
            changes = np.sum(thrusters != start.thrusters, 1) + np.sum(signs != start.signs, 1)
            scores = self.scores(thrusters, signs) - _PER_CHANGE * changes
            if scores[best := scores.argmax()] <= scores[0] + 1e-9:
                return float(scores[0]), order
            order = Order(thrusters[best], signs[best])

    def scores(self, thrusters: Indices, signs: Indices) -> Array:
        ends_n = self._ends_n[thrusters]
        ends_n = np.where(signs[..., None] > 0, ends_n, ends_n[..., ::-1] * -signs[..., None])
        wrenches = self._wrench_per_n[:, thrusters, None] * ends_n
        wrenches = wrenches.reshape(*wrenches.shape[:2], -1)  # (axes, orders, 2 × channels)
        motion, pushes = self._products[:, :1, 0], self._products[:, 1:, 1:]
        along = np.einsum("aoc,ac->ao", wrenches, self._products[:, 0, 1:])
        force = np.sum(wrenches @ pushes * wrenches, axis=2) + 1e-12
        answer = np.clip(along / force, self._dullest, self._liveliest)
        explained = (2 * answer * along - answer**2 * force) / motion
        # Where thrusters all but cancel, a little inequality between them gives either sign.
        gross = np.einsum("aoc,acc->ao", wrenches**2, pushes)
        explained *= force**2 / (force**2 + (_CANCELLED * gross) ** 2)
        return np.asarray(-np.log(1 - explained + _UNEXPLAINED).sum(axis=0))
