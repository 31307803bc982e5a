"""What the monitor does while the thrusters are off."""

from limphome.estimation.measurements import NavSample
from limphome.health.monitor import Monitor
from limphome.health.prediction import MOTION_SIZE


def follow_at_rest(monitor: Monitor, sample: NavSample) -> None:
    """A disarmed vehicle is carried, craned and towed. Keep up with it, and learn nothing."""
    if not sample.time_s > monitor.sample_s:
        return
    estimator, known = monitor.estimator, monitor.estimator.belief
    estimator.belief = None
    estimator.update(sample)
    fresh, estimator.belief = estimator.belief, known or estimator.belief
    if fresh is None:
        return
    monitor.sample_s = sample.time_s
    if known is not None:
        known.time_s, known.state, known.thrust_n = fresh.time_s, fresh.state, fresh.thrust_n
        known.covariance[:MOTION_SIZE] = fresh.covariance[:MOTION_SIZE]
        known.covariance[:, :MOTION_SIZE] = fresh.covariance[:, :MOTION_SIZE]
