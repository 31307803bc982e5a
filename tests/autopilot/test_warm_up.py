"""No kernel may be compiled or loaded in a live cycle."""

import subprocess
import sys

import pytest

# In a process of its own, and without the plant, whose calls would warm kernels up too.
PROGRAM = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from limphome import load_vehicle
from limphome.autopilot.mission import Mission
from limphome.autopilot.supervisor import Autopilot
from limphome.autopilot.warm_up import warm_up
from limphome.board.status import BoardStatus
from limphome.files import check_table
from limphome.estimation.measurements import Measurements, NavSample
from limphome.model.state import make_state
from limphome.planning.methods import PlannerKeys

def loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(each.__name__, str(form)) for each in kernels for form in each.signatures}

vehicle = load_vehicle(sys.argv[1])
warm_up(vehicle, PlannerKeys())
before, modes = loaded(), set()
keys = {"waypoint": [{"position_m": [9, 0, 0]}], "fence": {"center_m": [0, 0], "radius_m": 20}}
autopilot = Autopilot(vehicle, check_table(keys, Mission))
board = BoardStatus(True, True, "", False, (0.0,) * len(vehicle.thruster_names), True, ())
for cycle in range(500):  # it never moves, so it hands over to the search and then gives up
    sample = NavSample(0.2 * cycle, make_state(velocity=(1e-6,) * 6))
    modes.add(autopilot.step(0.2 * cycle, Measurements([sample]), board, lambda: False).mode)
assert modes & {"surfacing", "slowing"}, modes
assert loaded() == before, loaded() - before
"""


@pytest.mark.parametrize("vehicle", ["bluerov2", "otter", "atmos"])
def test_a_mission_that_is_given_up_needs_no_new_kernel(vehicle):
    ran = subprocess.run([sys.executable, "-c", PROGRAM, vehicle], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
