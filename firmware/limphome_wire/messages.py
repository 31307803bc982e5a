"""What the frames mean. docs/protocol.md describes them to the byte."""

# Raise this with any change to a frame or its meaning. HELLO, STOP, MAINTAIN and IDENTITY never
# change, so that any host can name, stop and re-flash any board.
PROTOCOL = 1

# Host to board.
HELLO = ord("!")
STOP = ord("#")
PREPARE = ord("$")
ARM = ord("%")
SETPOINT = ord("&")
MAINTAIN = ord("(")
RESTART = ord(")")

# Board to host.
IDENTITY = ord("*")
STATUS = ord("+")
TELEMETRY = ord(",")
EDGES = ord("-")

# A command travels as NEUTRAL_WORD plus a number from -FULL_SCALE to FULL_SCALE.
NEUTRAL_WORD = 2048
FULL_SCALE = 2000

ROLE_THRUSTERS = 0
ROLE_PROBE = 1

# The first word of STATUS: these flags, plus the reason for the last disarming.
FLAG_ARMED = 0x100
FLAG_OFFERED = 0x200
FLAG_KILLED = 0x400
REASON_MASK = 0xFF

REASON_NONE = 0
REASON_BOOT = 1
REASON_WATCHDOG = 2
REASON_HOST = 3
REASON_TIMEOUT = 4
REASON_KILL_SWITCH = 5
REASON_EXCEPTION = 6
REASON_STALL = 7

ESC_REPORT_BYTES = 10
EDGES_PER_FRAME = 12


def host_frames(channels: int) -> "dict[int, int]":
    """How many words each kind of frame from the host holds."""
    return {HELLO: 0, STOP: 0, PREPARE: 0, ARM: 3, SETPOINT: channels, MAINTAIN: 0, RESTART: 0}


def board_frames(channels: int) -> "dict[int, int]":
    """How many words each kind of frame from a board holds."""
    return {
        IDENTITY: 6,
        STATUS: 1 + channels,
        TELEMETRY: 1 + ESC_REPORT_BYTES,
        EDGES: 3 * EDGES_PER_FRAME,
    }


def arm_words(config_digest: int) -> "list[int]":
    return [PROTOCOL, config_digest >> 12, config_digest & 0xFFF]


def identity_words(role: int, config_digest: int, build_digest: int) -> "list[int]":
    return arm_words(config_digest) + [role, build_digest >> 12, build_digest & 0xFFF]


def read_identity(words: "list[int]") -> "tuple[int, int, int, int]":
    """The protocol, role, configuration digest and build digest."""
    return words[0], words[3], (words[1] << 12) + words[2], (words[4] << 12) + words[5]
