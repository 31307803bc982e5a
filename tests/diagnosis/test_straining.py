"""A thruster that is driven hard and makes no way gets a test."""

import numpy as np
import pytest

from limphome import load_vehicle
from limphome.diagnosis.straining import Straining

GIRONA = load_vehicle("girona500")
SWAY = GIRONA.thruster_index("sway")


def due_after(for_s, share, sway_mps, untested_s=60.0):
    straining, demand_n = Straining(GIRONA.dynamics), np.zeros(5)
    demand_n[SWAY] = share * GIRONA.dynamics.force_high_n[SWAY]
    velocity = np.array([0.3, sway_mps * GIRONA.dynamics.wrench_per_n[1, SWAY], 0, 0, 0, 0])
    for _ in range(round(for_s / 0.5)):
        due = straining.observe(demand_n, velocity, np.full(5, untested_s), 0.5)
    return due


@pytest.mark.parametrize("share", [1.0, -1.0])
def test_full_thrust_that_loses_ground_is_tested(share):
    assert due_after(3, share, -0.1 * share) == [SWAY]


def test_it_is_let_be_if_it_makes_way_idles_has_just_begun_or_was_just_tested():
    assert due_after(3, 1.0, 0.3) == []
    assert due_after(3, 0.2, 0.0) == []
    assert due_after(1, 1.0, 0.0) == []
    assert due_after(3, 1.0, 0.0, untested_s=2.0) == []
