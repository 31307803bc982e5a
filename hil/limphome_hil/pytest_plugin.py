"""Pytest fixtures for a team's own bench tests. Installing limphome registers them.

Every pytest run loads this module, so it imports nothing more until a fixture is used.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from limphome_hil.bench import BenchResult
    from limphome_hil.rig.driver import BoardDriver

_NEUTRAL_TOLERANCE = 0.02  # two crystals, and the probe's microsecond


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("limphome")
    group.addoption("--limphome-port", metavar="DEV", help="run bench tests on this real board")
    group.addoption("--limphome-tap", metavar="DEV", help="measure its pins with this probe")
    group.addoption(
        "--limphome-thrusters-disconnected",
        action="store_true",
        help="confirm that the real board may be armed and driven to full thrust",
    )


def _rig_options(config: pytest.Config) -> dict[str, Any]:
    def confirm(question: str) -> bool:
        if not config.getoption("limphome_thrusters_disconnected"):
            pytest.fail(f"{question} If so, add --limphome-thrusters-disconnected.", pytrace=False)
        return True

    return {
        "port": config.getoption("limphome_port"),
        "tap": config.getoption("limphome_tap"),
        "notify": print,
        "confirm": confirm,
    }


@pytest.fixture
def limphome_bench(pytestconfig: pytest.Config) -> Callable[..., "BenchResult"]:
    """`limphome_bench(scenario, out=None, seed=None)` flies a scenario on the chosen rig."""
    from limphome_hil.bench import bench

    return partial(bench, **_rig_options(pytestconfig))


@pytest.fixture
def limphome_board(pytestconfig: pytest.Config) -> Iterator[Callable[..., "BoardDriver"]]:
    """`limphome_board(vehicle, link_faults=(), seed=0)` gives a BoardDriver on the chosen rig.

    Afterwards the board is disarmed, and the test fails unless every output is then neutral.
    """
    from limphome import load_vehicle
    from limphome_hil.rig import open_rig
    from limphome_hil.rig.driver import BoardDriver

    def leave_neutral(driver: BoardDriver) -> None:
        driver.link.disarm(driver.time_s)
        seen = driver.freeze(0.4)
        assert max(map(abs, seen)) <= _NEUTRAL_TOLERANCE, f"not neutral after the test: {seen}"

    with ExitStack() as cleanup:

        def open_board(vehicle: str | Path, **options: Any) -> BoardDriver:
            wiring = load_vehicle(vehicle).wiring
            rig = cleanup.enter_context(open_rig(wiring, **_rig_options(pytestconfig), **options))
            driver = BoardDriver(rig)
            cleanup.callback(leave_neutral, driver)
            return driver

        yield open_board
