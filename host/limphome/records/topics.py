"""The log's topics and their schemas. docs/logs.md describes them."""

import json

FORMAT_VERSION = 1  # readers pass over topics that they do not know, so a new one needs no other
SETUP, CYCLE, NAVIGATION, EVENT, REQUEST, POSE, GOAL, FRAME = (
    f"/limphome/{name}"
    for name in ("setup", "cycle", "navigation", "event", "request", "pose", "goal", "frame")
)
IMU, THRUSTERS = "/limphome/imu", "/limphome/thrusters"

_Schema = dict[str, object]
_NUMBER: _Schema = {"type": "number"}
_TEXT: _Schema = {"type": "string"}
_FLAG: _Schema = {"type": "boolean"}
_WHOLE: _Schema = {"type": "integer"}
_NUMBERS: _Schema = {"type": "array", "items": _NUMBER}


def _table(**properties: _Schema) -> _Schema:
    return {"type": "object", "properties": properties}


_STAMP = _table(sec=_WHOLE, nsec=_WHOLE)
_VECTOR = _table(x=_NUMBER, y=_NUMBER, z=_NUMBER)
_QUATERNION = _table(x=_NUMBER, y=_NUMBER, z=_NUMBER, w=_NUMBER)
_POSE_IN_FRAME = (
    "foxglove.PoseInFrame",
    _table(
        timestamp=_STAMP, frame_id=_TEXT, pose=_table(position=_VECTOR, orientation=_QUATERNION)
    ),
)
_SCHEMAS = {
    SETUP: ("limphome.Setup", _table(format_version=_WHOLE, seed=_WHOLE, vehicle=_table())),
    CYCLE: (
        "limphome.Cycle",
        _table(
            time_s=_NUMBER, armed=_FLAG, connected=_FLAG, killed=_FLAG, applied=_NUMBERS,
            telemetry={"type": "array", "items": _NUMBERS}, mode=_TEXT, commands=_NUMBERS,
            state=_NUMBERS, goal_ned_m=_NUMBERS, work_ms=_NUMBER, late_ms=_NUMBER,
        ),
    ),
    NAVIGATION: ("limphome.Navigation", _table(time_s=_NUMBER, state=_NUMBERS, sigma=_NUMBERS)),
    IMU: ("limphome.Imu", _table(time_s=_NUMBERS, gyro_rps=_NUMBERS, accel_mps2=_NUMBERS)),
    THRUSTERS: (
        "limphome.Thrusters", _table(time_s=_NUMBER, states={"type": "array", "items": _TEXT})
    ),
    EVENT: (
        "limphome.Event",
        _table(
            time_s=_NUMBER, topic=_TEXT, text=_TEXT, thruster=_TEXT, kind=_TEXT, confidence=_NUMBER
        ),
    ),
    REQUEST: ("limphome.Request", _table(time_s=_NUMBER, command=_TEXT)),
    POSE: _POSE_IN_FRAME,
    GOAL: _POSE_IN_FRAME,
    FRAME: (
        "foxglove.FrameTransform",
        _table(
            timestamp=_STAMP, parent_frame_id=_TEXT, child_frame_id=_TEXT,
            translation=_VECTOR, rotation=_QUATERNION,
        ),
    ),
}  # fmt: skip
SCHEMAS = {
    topic: (name, json.dumps({"title": name, **schema}).encode())
    for topic, (name, schema) in _SCHEMAS.items()
}
