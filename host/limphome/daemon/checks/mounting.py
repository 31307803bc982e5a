"""Finds a turned DVL by the accelerometer. Where position is only the sum of the DVL's velocity,
as on most ROVs, the two always agree, and the turn cannot be seen between them."""

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.inertial import SPAN_S, Phasors, Span, SpanBuffer
from limphome.daemon.checks.pose import LEAST_TURN_DEG
from limphome.daemon.checks.standing import Standing
from limphome.estimation.measurements import Measurements

MOST_DVL_TURN_DEG = (
    60.0  # with more, the vehicle would not be steering: it is the IMU that is turned
)
_TELLING_MPS2 = 0.03
_SPINNING_RPS = 0.3  # in a steady spin, a lag cannot be told from a turn
_LEAST_SPANS, _MOST_SPANS = 6, 60
_COHERENT, _SURE_WITHIN_DEG = 0.5, 6.0
_MOST_GAIN = 2.0
_SIGMAS, _USUAL_DEG = 3.0, 10.0


class MountingCheck:
    def __init__(self, gravity_mps2: float) -> None:
        self.standing = Standing.OPEN
        self.turn_deg: float | None = None  # to starboard, once that is clear and worth telling
        self._gravity_mps2 = gravity_mps2
        self._buffer = SpanBuffer()
        self._products: list[Phasors] = []  # of the fit's terms, for each span and lag

    def observe(self, measured: Measurements) -> None:
        rows = [[time_s, *gyro.tolist(), *accel.tolist()] for time_s, gyro, accel in measured.imu]
        if self._buffer.add(measured.nav, rows) >= SPAN_S:
            if span := self._buffer.span():
                self.compare(span)
            self._buffer.clear()

    def compare(self, span: Span) -> None:
        if (boxes_s := span.boxes_s()) is None or abs(span.imu[:, 3].mean()) > _SPINNING_RPS:
            return
        told = span.told(boxes_s).accel_mps2
        if not told.std() > _TELLING_MPS2:  # which NaN is not
            return
        tilting, turning, felt = span.felt(boxes_s, self._gravity_mps2)
        # Neither sensor sits at the origin, so spinning up shows in both, and a late attitude
        # leaves some gravity in. Both are fitted beside the turn.
        rates = np.array([tilting.real, tilting.imag, turning.real])
        terms = np.stack(
            [felt, *np.gradient(rates, axis=-1), *rates[:2], np.broadcast_to(told, felt.shape)],
            axis=-1,
        )
        self._products.append(terms.conj().mT @ terms / told.std())
        if len(self._products) >= _LEAST_SPANS and len(self._products) % 2 == 0:
            self.standing = self._judge(np.array(self._products))

    def _judge(self, products: Phasors) -> Standing:
        """How sure it is comes from fitting again without each span in turn."""
        count, whole = len(products), products.sum(axis=0)
        gains, coherences = _fit(whole)
        lag = coherences.argmax()
        turn_deg = -float(np.angle(gains[lag], deg=True))
        others = _fit(whole[lag] - products[:, lag])[0]
        doubt_deg = np.angle(others * gains[lag].conj(), deg=True).std() * (count - 1) ** 0.5
        is_far = abs(turn_deg) > MOST_DVL_TURN_DEG + _SIGMAS * doubt_deg / 2
        is_sure = doubt_deg < _SURE_WITHIN_DEG * (2 if is_far else 1)
        # A controller answers navigation's noise, so the IMU may feel a small, twisted echo of it.
        if is_sure and coherences[lag] > _COHERENT and abs(gains[lag]) < _MOST_GAIN:
            if abs(turn_deg) > max(LEAST_TURN_DEG, _SIGMAS * doubt_deg + _USUAL_DEG):
                self.turn_deg = turn_deg
                return Standing.MISTAKEN
            if abs(turn_deg) < LEAST_TURN_DEG - _SIGMAS * doubt_deg:
                return Standing.BORNE_OUT
        return Standing.OPEN if count < _MOST_SPANS else Standing.GIVEN_UP


def _fit(products: Phasors) -> tuple[Phasors, Array]:
    """The last term's gain on the first, and their coherence, with those between taken out."""
    ridge = 1e-9 * np.eye(products.shape[-1])
    inverse = np.linalg.inv(products + ridge)
    first, both, last = inverse[..., 0, 0].real, inverse[..., 0, -1], inverse[..., -1, -1].real
    return -both / last, np.abs(both) / np.sqrt(first * last)
