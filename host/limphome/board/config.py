"""The configuration that is flashed with the firmware, and the digest that both ends compare."""

import hashlib
import json
from typing import Any

from limphome.board.pins import PinMap
from limphome.errors import InputError
from limphome.model.wiring import MAX_CHANNELS, Output, Wiring
from limphome_wire.messages import FULL_SCALE


def digest_of(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:3], "big")


def config_digest(wiring: Wiring) -> int:
    """Changes with anything that the board acts on; not with names, or the board's model."""
    if len(wiring.outputs) > MAX_CHANNELS:
        raise InputError(
            f"the vehicle has {len(wiring.outputs)} thrusters, and a board drives at most "
            f"{MAX_CHANNELS}. Let thrusters that always act together share one [[thruster]]."
        )
    facts = (
        [(output.channel, output.pin, _output_spec(output)) for output in wiring.outputs],
        wiring.kill_switch_pin,
        wiring.kill_switch_high,
        wiring.telemetry_pin,
    )
    return digest_of(json.dumps(facts, sort_keys=True).encode())


def board_config(wiring: Wiring, pins: PinMap) -> dict[str, Any]:
    """What limphome_fw.board.Board reads."""
    kill_switch = {"pin": pins.kill_switch, "level": int(wiring.kill_switch_high)}
    return {
        "role": "thrusters",
        "digest": config_digest(wiring),
        "build": 0,
        "timer": pins.timer,
        "outputs": [
            _output_spec(output) | {"pin": pin}
            for output, pin in zip(wiring.outputs, pins.outputs, strict=True)
        ],
        "kill_switch": None if pins.kill_switch is None else kill_switch,
        "telemetry": pins.telemetry and pins.telemetry._asdict(),
    }


def probe_config() -> dict[str, Any]:
    return {"role": "probe", "digest": 0, "build": 0}


def _output_spec(output: Output) -> dict[str, Any]:
    spec = {
        "kind": "dshot" if output.is_dshot else output.kind,
        "reversible": output.reversible,
        "slew_per_s": round((output.slew_per_s or 0) * FULL_SCALE),
    }
    if output.is_dshot:
        spec["kbit_per_s"] = int(output.kind.removeprefix("dshot"))
        names = ["dshot_3d", "inverted"]
    elif output.kind == "pwm":
        names = ["rate_hz", "neutral_us", "forward_us", "reverse_us"]
    else:
        names = ["valve_period_ms", "min_pulse_ms"]
    return spec | {name: getattr(output, name) for name in names}
