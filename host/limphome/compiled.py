"""How functions are compiled with numba and cached on disk."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import overload_method

from limphome import lanes

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# Without reference counts, a call in an inner loop leaves nothing behind once it is inlined.
_INLINED = {"error_model": "numpy", "fastmath": True, "forceinline": True, "_nrt": False}
# Entry points must see the NaN of a diverged rollout, so they only reorder and fuse.
_KEEPS_NAN = {"contract", "reassoc", "nsz", "arcp"}


def inlined(function: FunctionT) -> FunctionT:
    """A piece of compiled code. It may not allocate, return an array or test for NaN."""
    return cast(
        FunctionT, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_INLINED)(function)
    )


def compiled(function: FunctionT) -> FunctionT:
    """An entry point from Python, cached on disk. It releases the interpreter lock."""
    dispatcher = njit(error_model="numpy", fastmath=_KEEPS_NAN, nogil=True, no_cfunc_wrapper=True)(
        function
    )
    dispatcher._cache = _SourceAwareCache(function)
    return cast(FunctionT, dispatcher)


def inline_method(prototype: Callable[..., Any]) -> None:
    """Let compiled code call a method like this on any NamedTuple; its class picks the code."""
    name = prototype.__name__

    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    vars(choose)["__signature__"] = inspect.signature(prototype)
    overload_method(types.BaseNamedTuple, name, strict=False, jit_options=_INLINED)(choose)


class _SourceAwareCache(FunctionCache):  # type: ignore[misc]
    """numba watches a function's own file alone, and would run stale code inlined from others.

    Each signature also gets its own index, so that one naming a user's policy class cannot break
    the loading of the rest, and two processes that compile at once cannot mix up their files.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Cached code needs only the runtime; numba would first import all of its compiler."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)
        return None

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        roots = {self._py_func.__module__, *_argument_modules(signature)}
        identity = f"{sorted(roots)} {signature} {codegen.magic_tuple()}"
        name = f"{self._impl.filename_base}.{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        self._cache_file = IndexDataCacheFile(
            self._cache_path, name, source_stamp=_source_digest(frozenset(roots))
        )
        return super()._index_key(signature, codegen)


def _argument_modules(argument_types: Any) -> Iterator[str]:
    for argument in argument_types:
        if isinstance(argument, types.BaseNamedTuple):
            yield argument.instance_class.__module__
        if isinstance(argument, types.BaseTuple):
            yield from _argument_modules(argument)


@cache
def _source_digest(roots: frozenset[str]) -> str:
    """Covers these modules and every module that they take compiled code from."""
    seen: set[str] = set()
    waiting = [*roots, __name__, lanes.__name__]
    while waiting:
        name = waiting.pop()
        if name not in seen:
            seen.add(name)
            members = vars(sys.modules[name]).values()
            waiting += [item.py_func.__module__ for item in members if hasattr(item, "py_func")]
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(seen))
    return hashlib.sha256(b"".join(sources)).hexdigest()
