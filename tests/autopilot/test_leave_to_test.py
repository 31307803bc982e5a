import math

import pytest

from limphome.autopilot.leave_to_test import Circumstances, LeaveToTest
from limphome.diagnosis import monitor

NEVER, ON_SUSPICION, ROUTINELY = (
    monitor.Testing[name] for name in ("NEVER", "ON_SUSPICION", "ROUTINELY")
)
UNDER_WAY = Circumstances(False, False, math.inf, False, False, False, 0.0, 0.0)
CRIPPLED = {"has_fault": True, "is_underactuated": True}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ROUTINELY),
        ({"is_delicate": True}, ON_SUSPICION),
        ({"holding_within_m": 0.1}, ON_SUSPICION),
        ({"holding_within_m": 0.1} | CRIPPLED, NEVER),
        ({"holding_within_m": 2.0} | CRIPPLED, ON_SUSPICION),
        ({"has_saved_controller": True}, ON_SUSPICION),
        ({"has_saved_controller": True, "holding_within_m": 0.1}, NEVER),
        ({"tilt_rad": 0.5}, NEVER),
        ({"tilt_rad": 0.5, "has_suspect": True}, ON_SUSPICION),
        ({"speed_share": 1.0}, NEVER),
        ({"speed_share": 1.0, "has_suspect": True}, ROUTINELY),
    ],
)
def test_a_test_is_allowed_where_it_does_no_harm_or_is_needed(changes, expected):
    assert LeaveToTest().at(100.0, UNDER_WAY._replace(**changes)) is expected


def test_a_fresh_verdict_is_settled_even_on_station():
    leave, holding = LeaveToTest(), UNDER_WAY._replace(holding_within_m=0.1, **CRIPPLED)
    leave.note_change(90.0)
    assert [leave.at(time_s, holding) for time_s in (100.0, 130.0)] == [ROUTINELY, NEVER]
