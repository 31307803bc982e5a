"""Rollouts in JAX, as its expert would write them.

float32, jit and scan; one array for each component, with the batch innermost.
"""

import jax
import jax.numpy as jnp
from peer_model import stepper, times


def spline_rollouts(dynamics, problem):
    """Returns a compiled function from a population to each member's final position."""
    flight, policy = problem.flight, problem.policy
    step = stepper(dynamics, float(flight.step_s[0]))
    low, high = (flight.thrusters.table[:, column, None] for column in (6, 7))
    mean_left, left = (flight.thrusters.lag[0, :, column, None] for column in (0, 1))

    @jax.jit
    def final_positions(population):
        levels = population.T.reshape(policy.knot_count, policy.thruster_count, -1)
        knots = 0.5 * (levels * (high - low) + high + low)

        def advance(carry, place):
            state, force = carry
            before = knots[place[0]]
            demand = jnp.clip(before + place[1] * (knots[place[0] + 1] - before), low, high)
            wrench = times(dynamics.wrench_per_n, list(demand + (force - demand) * mean_left))
            return (jnp.stack(step(list(state), wrench)), demand + (force - demand) * left), None

        start = [jnp.full(len(population), value) for value in flight.start]
        places = policy.knot_before, policy.share_of_next
        (state, _), _ = jax.lax.scan(advance, (jnp.stack(start), jnp.zeros_like(knots[0])), places)
        return jnp.stack(state[:3])

    return final_positions
