"""When a thruster fails, the vehicle notices, says which one, and gets home on what is left."""

from importlib import import_module
from typing import TYPE_CHECKING

from limphome.errors import InputError as InputError
from limphome.errors import LimphomeError as LimphomeError

if TYPE_CHECKING:
    from limphome.daemon.control.client import Client as Client
    from limphome.daemon.doctor import doctor as doctor
    from limphome.daemon.scaffold import init as init
    from limphome.daemon.service import run as run
    from limphome.identification.workflow import identify as identify
    from limphome.logs.reading import read_log as read_log
    from limphome.logs.replay import replay as replay
    from limphome.missions.reader import read_mission as read_mission
    from limphome.mixing import Mixer as Mixer
    from limphome.mixing import allocate as allocate
    from limphome.model.vehicle import Vehicle as Vehicle
    from limphome.model.vehicle import load_vehicle as load_vehicle
    from limphome.planning.controller_file import load_controller as load_controller
    from limphome.planning.controller_file import save_controller as save_controller
    from limphome.planning.one_plan import Plan as Plan
    from limphome.planning.one_plan import plan as plan
    from limphome.records.report import report as report
    from limphome.simulation import simulate as simulate
    from limphome.survival.verdicts import check as check
    from limphome.training.run import train as train

# Imported on first use: numba takes half a second, which `--help` and `status` must not pay.
_MODULE_OF = {
    "check": "survival.verdicts",
    "Client": "daemon.control.client",
    "doctor": "daemon.doctor",
    "init": "daemon.scaffold",
    "read_mission": "missions.reader",
    "run": "daemon.service",
    "identify": "identification.workflow",
    "read_log": "logs.reading",
    "replay": "logs.replay",
    "Mixer": "mixing",
    "allocate": "mixing",
    "report": "records.report",
    "simulate": "simulation",
    "Plan": "planning.one_plan",
    "Vehicle": "model.vehicle",
    "load_vehicle": "model.vehicle",
    "plan": "planning.one_plan",
    "load_controller": "planning.controller_file",
    "save_controller": "planning.controller_file",
    "train": "training.run",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'limphome' has no attribute {name!r}")
    return getattr(import_module(f"limphome.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "InputError", "LimphomeError"])
