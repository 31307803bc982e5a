"""Network evaluations in training, beside JAX: the same episode, noise and fitness."""

import jax
import jax.numpy as jnp
import numpy as np
from peer_model import add, cross, stepper, times
from timing import best_of, header, row

from limphome import load_vehicle
from limphome.files import check_table
from limphome.planning.rollouts import HIGH_N, LOW_N
from limphome.training.episodes import training_episode
from limphome.training.task import PERIOD_S, Task, TaskFile
from vehicles import random_vehicle


def jax_fitness(dynamics, problem, split):
    """The share of steps outside the box, for each network. The batch is the innermost axis.

    `split` cuts the weights into rows once, ahead of the loop, which suits large networks.
    """
    flight, noisy, bounds = problem.flight, problem.policy, problem.cost.bounds.tolist()
    network, step = noisy.inner, stepper(dynamics, PERIOD_S)
    low, high = (flight.thrusters.table[:, column, None] for column in (LOW_N, HIGH_N))
    mean_left, left = (flight.thrusters.lag[0, :, column, None] for column in (0, 1))
    per_m, per_mps, per_rad, per_rps = network.input_scales.tolist()
    moves = [not dynamics.planar or at in (0, 1, 3, 6, 7, 8, 12) for at in range(13)]

    def squared(values):
        return sum(each * each for each in values)

    def inputs(state, error):
        position, v = add(state[:3], 1, error[:3]), add(state[7:], 1, error[6:])
        w, axis, turn = state[3], state[4:7], error[3:6]
        seen_w = w - sum(a * b for a, b in zip(axis, turn, strict=True))
        axis = add(add(cross(axis, turn), w, turn), 1, axis)
        x, y, z = add(position, 2, cross(axis, add(cross(axis, position), -seen_w, position)))
        per_sine = jnp.where(seen_w > 0, 2 * per_rad, -2 * per_rad)
        level = [per_m * x, per_m * y, per_sine * axis[2]]
        level += [per_mps * v[0], per_mps * v[1], per_rps * v[5]]
        tilted = [per_m * z, per_sine * axis[0], per_sine * axis[1]]
        tilted += [per_mps * v[2], per_rps * v[3], per_rps * v[4]]
        return level if dynamics.planar else level + tilted

    @jax.jit
    def fitness(population):
        weights = population.T.reshape(network.hidden_units, network.unit_size, -1).swapaxes(0, 1)
        into, out_of = weights[: -len(low)], weights[-len(low) :].swapaxes(0, 1)
        if split:
            into, out_of = jax.lax.optimization_barrier((list(into), list(out_of)))

        def unpacked(moving):
            rows = iter(moving)
            return [next(rows) if each else 0.0 for each in moves]

        def advance(carry, noise):
            (moving, force, inside, failed), (error, gain) = carry, noise
            seen = jnp.stack(inputs(unpacked(moving), list(error)))
            active = jnp.clip(sum(w * x for w, x in zip(into, seen, strict=True)), -1, 1)
            level = sum(w * x for w, x in zip(out_of, active, strict=True))
            level -= jnp.clip(level, -1e-6, 1e-6)
            demand = jnp.minimum(network.gain * np.maximum(high, -low) * level, high)
            demand = jnp.clip(demand * gain[:, None], low, high)
            wrench = times(dynamics.wrench_per_n, list(demand + (force - demand) * mean_left))
            after = step(unpacked(moving), wrench)
            moving = jnp.stack([each for each, kept in zip(after, moves, strict=True) if kept])
            state = unpacked(moving)
            farthest = jnp.maximum(jnp.maximum(abs(state[0]), abs(state[1])), abs(state[2]))
            rate2, sine2 = squared(state[10:]), squared(state[4:7])
            inside += (farthest < bounds[0]) & (sine2 < bounds[1] ** 2) & (rate2 < bounds[2] ** 2)
            allowed = (farthest < bounds[3]) & (squared(state[7:10]) < bounds[4] ** 2)
            failed |= ~(allowed & (rate2 < bounds[5] ** 2))
            return (moving, demand + (force - demand) * left, inside, failed), None

        zeros = jnp.zeros(len(population))
        start = flight.start[moves, None] + zeros, 0 * low + zeros, zeros, zeros > 0
        (*_, inside, failed), _ = jax.lax.scan(
            advance, start, (noisy.sensor_error, noisy.thrust_gain)
        )
        return jnp.where(failed, 1.0, 1 - inside / len(flight.step_s))

    return fitness


def episode(vehicle, duration_s, random):
    """Its limits are so wide that no flight ends early, which only our kernel could profit by."""
    stage = {"box": {"position_m": 0.2, "heading_deg": 20}, "duration_s": duration_s}
    keys = {
        "vehicle": vehicle.name,
        "start": {"rates_dps": [0, 0, 5]},
        "limits": {"position_m": 1e4, "speed_mps": 1e3, "rate_dps": 1e5},
        "inputs": {"position_m": 0.25, "speed_mps": 0.1},
        "stage": [stage | {"generations": 1, "nav_noise": 0.02, "thrust_noise": 0.05}],
    }
    task = Task("speed", check_table(keys, TaskFile), vehicle)
    return task.dynamics, training_episode(task, task.file.stage[0], random)


def run(seed):
    header("Networks, 400 at once", "Ours (M steps/s)", "JAX", "Ratio", "Mean fitness: ours, JAX")
    random = np.random.default_rng(seed)
    for vehicle, duration_s in (
        (load_vehicle("psa"), 100),
        (random_vehicle(seed, thrusters=4, planar=True), 15),
        (random_vehicle(seed + 1, thrusters=16, coupled=True), 50),
    ):
        dynamics, problem = episode(vehicle, duration_s, random)
        theirs = [jax_fitness(dynamics, problem, split) for split in (False, True)]
        steps = len(problem.flight.step_s)
        shape = 400, problem.policy.parameter_count()
        population = random.normal(0, 0.05, shape).astype(np.float32)
        scores, ours_s = best_of(lambda p=problem, x=population: p.score(x), 15)
        timed = [best_of(lambda f=each, x=population: np.asarray(f(x)), 5) for each in theirs]
        costs, jax_s = min(timed, key=lambda result: result[1])
        name = f"{vehicle.name}, {len(vehicle.thruster_names)} thrusters, {steps} steps"
        rates = (f"{400 * steps / time_s / 1e6:.1f}" for time_s in (ours_s, jax_s))
        row(
            name, *rates, f"{jax_s / ours_s:.1f}×", f"{scores.costs.mean():.4f}, {costs.mean():.4f}"
        )
