"""Controls a running daemon. It imports only the standard library, so it starts at once."""

import json
import os
import socket
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from limphome.daemon.control.place import socket_path
from limphome.errors import InputError, LimphomeError

_ANSWER_S, _ANSWER_TO_READING_S = 5.0, 60.0


class Client:
    """A refusal raises LimphomeError, and a bad argument InputError. Use it from one thread."""

    def __init__(self, socket: str | Path | None = None) -> None:
        self.path = socket_path(socket)
        self._connection: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def status(self) -> dict[str, Any]:
        return self._ask("status")

    def arm(self) -> dict[str, Any]:
        """Returns once the board is armed."""
        return self._ask("arm", _ANSWER_TO_READING_S)

    def stop(self) -> dict[str, Any]:
        return self._ask("stop")

    def goto(
        self,
        position_m: Iterable[float],
        heading_deg: float | None = None,
        radius_m: float | None = None,
        speed_mps: float | None = None,
    ) -> dict[str, Any]:
        """Leave the mission, go to this north, east and down, and hold there."""
        keys = {"heading_deg": heading_deg, "radius_m": radius_m, "cruise_speed_mps": speed_mps}
        given = {key: float(value) for key, value in keys.items() if value is not None}
        return self._ask("goto", position_m=list(map(float, position_m)), **given)

    def home(self) -> dict[str, Any]:
        return self._ask("home")

    def lock(self, thruster: str) -> dict[str, Any]:
        """Keep a thruster at neutral, and steer without it."""
        return self._ask("lock", thruster=thruster)

    def unlock(self, thruster: str) -> dict[str, Any]:
        return self._ask("unlock", thruster=thruster)

    def load_mission(self, path: str | Path, skip_unsupported: bool = False) -> dict[str, Any]:
        """An armed vehicle sets out on it at once."""
        whole = str(Path(path).absolute())
        return self._ask(
            "mission", _ANSWER_TO_READING_S, path=whole, skip_unsupported=skip_unsupported
        )

    def demand(
        self,
        force_n: Iterable[float] = (0.0, 0.0, 0.0),
        torque_nm: Iterable[float] = (0.0, 0.0, 0.0),
        for_s: float = 0.25,
    ) -> dict[str, Any]:
        """In body axes. Returns the state, for the caller's next step. Raises LimphomeError once
        a fault has been diagnosed and recovery is steering."""
        force, torque = list(map(float, force_n)), list(map(float, torque_nm))
        return self._ask("demand", force_n=force, torque_nm=torque, for_s=float(for_s))

    def _ask(self, command: str, timeout_s: float = _ANSWER_S, **keys: object) -> dict[str, Any]:
        request = json.dumps({"command": command, "sent_s": time.monotonic(), **keys}) + "\n"
        was_open, line = self._connection is not None, b""
        try:
            self._connection = self._connection or self._connect()
            self._connection.settimeout(timeout_s)
            self._connection.sendall(request.encode())
            while not line.endswith(b"\n"):
                if not (more := self._connection.recv(65536)):
                    raise ConnectionResetError
                line += more
        except BaseException as error:
            self.close()  # or a late answer would be taken for the next request's
            if isinstance(error, BrokenPipeError) and was_open:  # nothing was sent
                return self._ask(command, timeout_s, **keys)
            if isinstance(error, OSError):
                raise LimphomeError(self._explained(error)) from None
            raise
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise (InputError if answer["bad_input"] else LimphomeError)(answer["error"])
        return answer

    def _connect(self) -> socket.socket:
        if os.getuid() not in (0, self.path.stat().st_uid):
            raise PermissionError
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_ANSWER_S)
            connection.connect(str(self.path))
        except OSError:
            connection.close()
            raise
        return connection

    def _explained(self, error: OSError) -> str:
        if isinstance(error, PermissionError):
            return f"{self.path} is another user's. Run this as the user that the daemon runs as."
        if isinstance(error, TimeoutError | BlockingIOError):
            return "the daemon does not answer. While it is hung, the board holds neutral."
        return (
            f"no daemon is ready on {self.path}. Start one with `limphome run CONFIG`, "
            "or name its socket with --socket."
        )
