"""The control socket: a JSON object on each line, each way. The control loop serves it between
cycles, so it never blocks and does a bounded amount of work."""

import fcntl
import os
import socket
import stat
import struct
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from limphome.daemon.control.place import MAX_REQUEST_BYTES
from limphome.errors import InputError, LimphomeError

Answer = dict[str, Any]
Work = Generator[None, None, Answer]  # it yields while it waits

_MOST_CLIENTS = 32  # one more pushes out the longest idle, so that `stop` always gets in
_SERVES_FOR_S = 0.001
_CREDENTIALS = struct.Struct("iII")


@dataclass(eq=False)
class _Caller:
    connection: socket.socket
    heard_s: float
    unread: bytes = b""
    work: Work | None = None


class ControlServer:
    """Making one claims the path, so that a second daemon is refused before it touches anything."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._callers: deque[_Caller] = deque()
        with ExitStack() as self._cleanup:
            try:
                self._claim()
            except OSError as error:
                raise InputError(
                    f"cannot make the control socket {path}: {error.strerror or error}. "
                    "Set `socket` in the configuration to a short path in a folder of yours."
                ) from None
            self._cleanup = self._cleanup.pop_all()

    def listen(self) -> None:
        self._listener.listen(_MOST_CLIENTS)

    def close(self) -> None:
        while self._callers:
            self._drop(self._callers[0])
        self._cleanup.close()

    def serve(self, handle: Callable[[Any], Work]) -> None:
        """At most one request from each caller, in turn."""
        self._admit()
        until_s = time.perf_counter() + _SERVES_FOR_S
        for _ in range(len(self._callers)):
            caller = self._callers[0]
            self._callers.rotate(-1)
            try:
                self._attend(caller, handle)
            except OSError:
                self._drop(caller)
            if time.perf_counter() > until_s:
                return

    def _claim(self) -> None:
        path = self.path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.parent.stat().st_uid not in (0, os.getuid()):
            raise PermissionError(0, "its folder is another user's")
        lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        self._cleanup.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LimphomeError(
                f"a daemon is running on {path}. End it, or give this one another `socket`."
            ) from None
        with suppress(FileNotFoundError):
            if stat.S_ISSOCK(path.lstat().st_mode):  # left by one that was killed
                path.unlink()
        self._listener = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.setblocking(False)
        self._listener.bind(str(path))
        self._cleanup.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)

    def _admit(self) -> None:
        for _ in range(4):
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            told = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(told)[1] not in (0, os.getuid()):
                connection.close()
                continue
            if len(self._callers) >= _MOST_CLIENTS:
                self._drop(min(self._callers, key=lambda each: (bool(each.work), each.heard_s)))
            connection.setblocking(False)
            self._callers.appendleft(_Caller(connection, time.monotonic()))

    def _attend(self, caller: _Caller, handle: Callable[[Any], Work]) -> None:
        if b"\n" not in caller.unread and len(caller.unread) <= MAX_REQUEST_BYTES:
            with suppress(BlockingIOError):
                data = caller.connection.recv(MAX_REQUEST_BYTES)
                if not data and caller.work is None:
                    raise ConnectionError
                caller.unread += data
        if caller.work is None:
            line, ended, rest = caller.unread.partition(b"\n")
            if len(line) > MAX_REQUEST_BYTES:
                self._refuse(caller, InputError(f"a request is at most {MAX_REQUEST_BYTES} bytes."))
                raise ConnectionError
            if not ended:
                return None
            caller.unread, caller.heard_s = rest, time.monotonic()
            try:
                caller.work = handle(from_json(line))
            except ValueError as error:
                return self._refuse(caller, InputError(f"a request is a line of JSON: {error}."))
        try:
            next(caller.work)
        except StopIteration as done:
            self._answer(caller, done.value)
        except LimphomeError as error:
            self._refuse(caller, error)
        except Exception as error:  # no request may end a daemon that is bringing a vehicle home
            self._refuse(caller, LimphomeError(f"the daemon failed at this request: {error!r}."))

    def _refuse(self, caller: _Caller, error: LimphomeError) -> None:
        self._answer(caller, {"error": str(error), "bad_input": isinstance(error, InputError)})

    def _answer(self, caller: _Caller, answer: Answer) -> None:
        caller.work = None
        # One who does not read its answers fills the buffer; that raises, and it is dropped.
        caller.connection.sendall(to_json(answer, inf_nan_mode="null") + b"\n")

    def _drop(self, caller: _Caller) -> None:
        self._callers.remove(caller)
        caller.connection.close()
