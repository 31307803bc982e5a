"""The kinds of thruster fault, and what each does to the thrust."""

from typing import Literal

FaultKind = Literal[
    "dead", "weak", "reversed", "stuck", "forward-only", "reverse-only", "intermittent"
]
SOUND = "sound"
POWER = "power"  # the one diagnosis that names no thruster

# Shares of a sound thruster's force, forward and in reverse. A weak one's vary, a stuck one gives
# a steady force besides, and an intermittent one cannot be counted on.
GAINS = {
    SOUND: (1.0, 1.0),
    "dead": (0.0, 0.0),
    "weak": (0.5, 0.5),
    "reversed": (-1.0, -1.0),
    "stuck": (0.0, 0.0),
    "forward-only": (1.0, 0.0),
    "reverse-only": (0.0, 1.0),
    "intermittent": (0.0, 0.0),
}
