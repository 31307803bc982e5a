"""A scenario: a mission, and all that the daemon is not told."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from limphome.autopilot.limits import Place
from limphome.autopilot.mission import Mission
from limphome.errors import InputError
from limphome.events import Event
from limphome.files import (
    AnyCase,
    FileTable,
    NonNegative,
    Number,
    Positive,
    Vector3,
    blaming,
    check_table,
    find_file,
    load_toml,
)
from limphome.model.faults import FaultKind
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.methods import PlannerKeys
from limphome_hil.rig.link_faults import LinkFault
from limphome_hil.water import Flag, WaterKeys

BUNDLED_SCENARIOS = Path(__file__).parent / "scenarios"
MAX_DURATION_S = 24 * 3600.0
_ZERO = (0.0, 0.0, 0.0)

_Speeds = Annotated[
    tuple[Annotated[float, Field(strict=True, ge=-20, le=20)], ...],
    Field(min_length=3, max_length=3),
]


class Start(FileTable):
    position_m: Place = _ZERO
    heading_deg: Number = 0.0
    velocity_mps: _Speeds = _ZERO  # over ground, in body axes
    rates_dps: Vector3 = _ZERO


class _Spell(FileTable):
    at_s: NonNegative
    until_s: Positive | None = None
    kind: str

    def active_at(self, time_s: float) -> bool:
        time_s += 1e-6
        return self.at_s <= time_s and (self.until_s is None or time_s < self.until_s)

    def _check(self, needed: dict[str, str], optional: dict[str, str]) -> Self:
        """Each table maps a key to the kinds that take it, with spaces between them."""
        if self.until_s is not None and self.until_s <= self.at_s:
            raise ValueError("until_s is not after at_s. Make it later, or remove it.")
        for key, kinds in (needed | optional).items():
            fits = self.kind in kinds.split()
            if key in self.model_fields_set and not fits:
                named = " or ".join(map(repr, kinds.split()))
                raise ValueError(f"{key} goes with kind {named}. Remove it, or change the kind.")
            if key in needed and fits and getattr(self, key) is None:
                raise ValueError(f"{key} is missing. Kind {self.kind!r} needs it.")
        return self


class Fault(_Spell):
    thruster: str
    kind: Annotated[Literal[FaultKind, "slow-start"], AnyCase]
    gain: Annotated[NonNegative, Field(lt=1)] = 0.5
    force_n: Number | None = None
    reverses: Flag = False  # an intermittent thruster runs backwards, rather than stopping
    delay_s: Positive = 3.0
    ramp_s: NonNegative = 0.0  # a weak thruster fades over this time, and comes back as slowly

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        optional = {"gain": "weak", "reverses": "intermittent", "delay_s": "slow-start"}
        return self._check({"force_n": "stuck"}, optional | {"ramp_s": "weak"})

    def acts_at(self, time_s: float) -> bool:
        return self.gain_at(time_s) < 1.0 if self.ramp_s else self.active_at(time_s)

    def gain_at(self, time_s: float) -> float:
        """Of a weak thruster, while the fault acts."""
        if not self.ramp_s:
            return self.gain
        turn_s = time_s if self.until_s is None else min(time_s, self.until_s)
        faded = min((turn_s - self.at_s) / self.ramp_s, 1.0) - (time_s - turn_s) / self.ramp_s
        return 1.0 - max(faded, 0.0) * (1.0 - self.gain)

    def as_event(self) -> Event:
        text = f"{self.thruster} fails ({self.kind}). Nobody tells the daemon."
        return Event(self.at_s, "fault", text)


class Disturbance(_Spell):
    """Something that is no thruster's fault."""

    kind: Annotated[
        Literal[
            "current", "push", "battery-sag", "power-loss", "kill-switch",
            "nav-dropout", "nav-spikes", "velocity-zeros", "position-jump",
            "position-freeze", "position-absent", "out-of-water",
            "seabed", "wall", "grounding", "snag", "flooding", "payload",
        ],
        AnyCase,
    ]  # fmt: skip
    current_mps: _Speeds | None = None
    force_n: Vector3 | None = None  # in body axes
    from_v: Positive = 16.8
    to_v: Positive = 13.0
    flagged: Flag = False
    offset_m: Place | None = None
    depth_m: Annotated[Number, Field(ge=-1e5, le=1e5)] | None = None
    position_m: Place | None = None  # a point of the wall, or where the tether is caught
    bearing_deg: Number | None = None  # the way that leads straight into the wall
    friction: Annotated[NonNegative, Field(le=5)] = 0.5
    hold_n: Positive | None = None  # the most that the ground holds against
    weight_n: Number | None = None  # in water; negative for what is dropped
    place_m: Vector3 = _ZERO  # where that weight acts, in body axes

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        needed = {"current_mps": "current", "force_n": "push", "offset_m": "position-jump"}
        optional = {"from_v": "battery-sag", "to_v": "battery-sag", "flagged": "velocity-zeros"}
        needed |= {"weight_n": "flooding payload"}
        optional |= {
            "depth_m": "seabed", "position_m": "wall snag", "bearing_deg": "wall",
            "friction": "seabed wall", "hold_n": "grounding", "place_m": "flooding payload",
        }  # fmt: skip
        return self._check(needed, optional)


class World(WaterKeys):
    current_mps: _Speeds = _ZERO
    model_error: Annotated[NonNegative, Field(le=0.9)] = 0.0
    nav_rate_hz: Annotated[Positive, Field(ge=1, le=1000)] = 10.0
    nav_delay_s: Annotated[NonNegative, Field(le=1)] = 0.0
    nav_noise: Annotated[NonNegative, Field(le=100)] = 1.0
    imu: Flag = True
    imu_rate_hz: Annotated[Positive, Field(ge=1, le=1000)] = 50.0
    dead_reckoning: Flag = False  # position is the sum of the velocity that navigation reports
    thrust_noise: Annotated[NonNegative, Field(le=1)] = 0.0
    silent_escs: tuple[str, ...] = ()  # where the vehicle has ESC telemetry


class ScenarioFile(Mission):
    vehicle: str
    duration_s: Annotated[Positive, Field(le=MAX_DURATION_S)] = 120.0
    seed: Annotated[int, Field(strict=True, ge=0)] = 1
    start: Start = Field(default_factory=Start)
    fault: Annotated[tuple[Fault, ...], Field(max_length=1000)] = ()
    disturbance: Annotated[tuple[Disturbance, ...], Field(max_length=1000)] = ()
    link_fault: Annotated[tuple[LinkFault, ...], Field(max_length=1000)] = ()
    planner: PlannerKeys = Field(default_factory=PlannerKeys)
    world: World = Field(default_factory=World)

    def mission(self) -> Mission:
        """The part that the daemon is given."""
        return Mission.model_construct(**{key: getattr(self, key) for key in Mission.model_fields})


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    file: ScenarioFile
    vehicle: Vehicle

    def __post_init__(self) -> None:
        for place, fault in enumerate(self.file.fault, start=1):
            with blaming(f"fault[{place}].thruster"):
                index = self.vehicle.thruster_index(fault.thruster)
            full_n = float(abs(self.vehicle.curves.table_n[index]).max())
            if abs(fault.force_n or 0.0) > 1.5 * full_n:
                raise InputError(
                    f"fault[{place}].force_n: is far past the {full_n:.3g} N that this thruster "
                    "gives. Make it smaller, or use a disturbance of kind 'push'."
                )
        for name in self.file.world.silent_escs:
            with blaming("world.silent_escs"):
                self.vehicle.thruster_index(name)
        self.file.check_reachable(self.vehicle.dynamics.planar)
        kinds = {disturbance.kind for disturbance in self.file.disturbance}
        if "seabed" in kinds and self.vehicle.dynamics.planar:
            raise InputError(
                "disturbance.kind: a planar vehicle cannot sink to a seabed. Use 'grounding'."
            )
        if "kill-switch" in kinds and self.vehicle.wiring.kill_switch_pin is None:
            raise InputError(
                "disturbance.kind: the vehicle has no kill switch. "
                "Give it board.kill_switch_pin, or use 'power-loss'."
            )

    def changed(self, **keys: object) -> "Scenario":
        """A copy with these top-level keys replaced, as they would be written in the file."""
        content = self.file.model_dump(exclude_unset=True) | keys
        return Scenario(self.name, check_table(content, ScenarioFile), self.vehicle)


def load_scenario(scenario: Scenario | str | Path) -> Scenario:
    """A bundled scenario by name, or a scenario file."""
    if isinstance(scenario, Scenario):
        return scenario
    path = find_file(scenario, BUNDLED_SCENARIOS, "scenario")
    file = load_toml(path, ScenarioFile)
    with blaming(path):
        with blaming("vehicle"):
            vehicle = load_vehicle(file.vehicle, path.parent)
        return Scenario(path.stem, file, vehicle)
