"""The bench: flies a scenario through daemon, firmware and simulator, and writes up the run."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from limphome.autopilot.supervisor import Autopilot
from limphome.autopilot.warm_up import warm_up
from limphome.errors import InputError, find_name
from limphome.events import Event
from limphome.planning.controller_file import load_controller
from limphome.records.log import LogWriter
from limphome.records.tables import write_forces, write_states
from limphome_hil.feeds import FEED_NAMES
from limphome_hil.flight import Flown, fly_scenario
from limphome_hil.plants.outside import check_fits_outside, keys_unused_outside
from limphome_hil.plants.sitl_json import SitlLink, parse_plant
from limphome_hil.rig import Rig, open_rig
from limphome_hil.scenario import Scenario, load_scenario

DEMO_SCENARIO = "girona500-recovery"
RUNS_FOLDER = Path("limphome-runs")


@dataclass(frozen=True, eq=False)
class BenchResult:
    scenario: Scenario
    board: str
    flown: Flown
    out: Path | None

    @property
    def arrived(self) -> bool:
        return self.flown.arrived

    @property
    def final_distance_m(self) -> float:
        return float(self.flown.distance_m[-1])

    @property
    def diagnoses(self) -> list[Event]:
        return self.flown.diagnoses

    def summary(self) -> dict[str, object]:
        return {
            "arrived": self.arrived,
            "final_distance_m": round(self.final_distance_m, 4),
            "board": self.board,
            "diagnoses": [event.as_diagnosis() for event in self.diagnoses],
            "out": None if self.out is None else str(self.out),
        }


def new_run_folder(name: str) -> Path:
    """One that does not exist yet, so that no earlier run is written over."""
    folders = (RUNS_FOLDER / f"{name}-{number}" for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def bench(
    scenario: Scenario | str | Path = DEMO_SCENARIO,
    out: str | Path | None = None,
    *,
    seed: int | None = None,
    realtime: bool = False,
    port: str | Path | None = None,
    tap: str | Path | None = None,
    controller: str | Path | None = None,
    navigation: str | None = None,
    plant: str | None = None,
    tell: Callable[[Event], None] = lambda event: None,
    progress: Callable[[float], None] = lambda time_s: None,
    notify: Callable[[str], None] = lambda message: None,
    confirm: Callable[[str], bool] = lambda question: False,
) -> BenchResult:
    """With `out`, that folder gets run.mcap, report.html, states.csv and forces.csv.

    `navigation` is mavlink, px4, ros2 or json: in real time, the daemon hears that over loopback.
    `plant` is json:HOST:PORT, a simulator that speaks ArduPilot's SITL JSON protocol.
    """
    if navigation is not None:
        find_name(navigation, FEED_NAMES, "navigation")
    realtime = realtime or port is not None or navigation is not None
    scenario = load_scenario(scenario)
    if seed is not None:
        scenario = scenario.changed(seed=seed)
    file, vehicle = scenario.file, scenario.vehicle
    address = None if plant is None else parse_plant(plant)
    if address:
        check_fits_outside(scenario)
        if unused := keys_unused_outside(scenario):
            notify(f"The plant is not ours, so these do nothing: {', '.join(unused)}.")
    folder = None if out is None else Path(out)
    saved = None if controller is None else load_controller(controller, vehicle)
    autopilot = Autopilot(vehicle, file.mission(), file.planner, saved, file.seed)
    notify("Preparing the kernels; the first time, they are compiled.")
    warm_up(vehicle, file.planner, saved)
    with ExitStack() as stack:
        outside = stack.enter_context(closing(SitlLink(*address, notify))) if address else None
        rig = open_rig(
            vehicle.wiring,
            realtime=realtime,
            port=port,
            tap=tap,
            link_faults=file.link_fault,
            seed=file.seed,
            notify=notify,
            confirm=confirm,
        )
        stack.enter_context(rig)
        log = None if folder is None else stack.enter_context(_open_log(folder, scenario, rig))
        notify(f"{vehicle.name} on the bench; the board is {rig.board}.")
        flown = fly_scenario(scenario, autopilot, rig, log, tell, progress, navigation, outside)
    result = BenchResult(scenario, rig.board, flown, folder)
    if folder is not None:
        from limphome_hil.bench_report import write_bench_report

        if log and log.problem:
            raise InputError(f"{log.problem} Make room, or choose another folder.")
        notify("Writing the report.")
        truth = flown.truth
        write_states(folder / "states.csv", truth.time_s, truth.states)
        write_forces(folder / "forces.csv", vehicle.thruster_names, truth.time_s, truth.force_n)
        write_bench_report(folder, scenario, rig.board, flown)
    return result


def _open_log(folder: Path, scenario: Scenario, rig: Rig) -> LogWriter:
    file = scenario.file
    setup = {
        "mission": file.mission().model_dump(mode="json", exclude_none=True),
        "planner": file.planner.model_dump(mode="json"),
        "seed": file.seed,
        "board": rig.board,
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return LogWriter(folder / "run.mcap", scenario.vehicle, setup, live=rig.realtime)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
