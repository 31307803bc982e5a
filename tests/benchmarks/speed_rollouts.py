"""Rollouts, beside JAX."""

import numpy as np
from timing import best_of, header, row

from limphome import load_vehicle
from limphome.model import scales
from limphome.model.state import make_state
from limphome.planning import goal_cost as costs
from limphome.planning.rollouts import Problem, make_flight
from limphome.planning.spline import spline_policy
from vehicles import random_vehicle


def problem_of(dynamics, steps):
    step_s = np.full(steps, min(0.05, scales.rollout_step_s(dynamics)))
    flight = make_flight(dynamics, make_state(), step_s)
    weights = np.eye(1, costs.WEIGHT_COUNT, costs.PLACE)
    policy = spline_policy(np.linspace(0, step_s.sum(), 8), step_s, len(dynamics.lag_s))
    return Problem(
        flight, policy, costs.goal_cost(flight, np.array([steps - 1]), weights, np.zeros(3))
    )


def run(seed):
    from jax_model import spline_rollouts  # here, so that other parts need no JAX

    header("Rollouts", "Batch", "Ours (M steps/s)", "JAX", "Ratio", "Median gap (m)")
    for vehicle, steps in (
        (load_vehicle("girona500"), 300),
        (random_vehicle(seed, thrusters=4), 60),
        (random_vehicle(seed + 1, thrusters=16, coupled=True), 600),
    ):
        problem = problem_of(vehicle.dynamics, steps)
        theirs = spline_rollouts(vehicle.dynamics, problem)
        for batch in (64, 256, 4096):
            shape = batch, problem.policy.parameter_count()
            population = np.random.default_rng(seed).uniform(-0.5, 0.5, shape).astype(np.float32)
            scores, ours_s = best_of(lambda p=problem, x=population: p.score(x), 25)
            ends_m, jax_s = best_of(lambda f=theirs, x=population: np.asarray(f(x)))
            gap_m = np.median(np.abs(np.sqrt(scores.costs) - np.linalg.norm(ends_m, axis=0)))
            name = f"{vehicle.name}, {len(vehicle.thruster_names)} thrusters, {steps} steps"
            rates = (f"{batch * steps / time_s / 1e6:.1f}" for time_s in (ours_s, jax_s))
            row(name, batch, *rates, f"{jax_s / ours_s:.1f}×", f"{gap_m:.0e}")
