"""Reads users' TOML files into checked tables, and words what is wrong with them."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from limphome.errors import InputError, suggest

MAX_TOML_BYTES = 2_000_000

# Strict, so that `true` or "12" is not taken for a figure; a whole number still passes.
Number = Annotated[float, Field(strict=True, ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(strict=True, gt=0, le=1e12)]
NonNegative = Annotated[float, Field(strict=True, ge=0, le=1e12)]
Vector3 = Annotated[tuple[Number, ...], Field(min_length=3, max_length=3)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class FileTable(BaseModel):
    """A table of a user's file: keys in any letter case, none unknown, numbers finite."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        folded: dict[str, Any] = {}
        for key, value in table.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(name, cls.model_fields)}")
            if name in folded:
                raise ValueError(f"key {name!r} is given twice. Remove one.")
            folded[name] = value
        return folded


TableT = TypeVar("TableT", bound=FileTable)


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a file or key in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """A user's text file, refused quickly if it is past the limit."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(
                f"{path}: larger than the limit of {max_bytes / 1e6:g} MB. "
                "Check that it is the right file, or split it."
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def spare_inputs(out: str | Path | None, *inputs: object) -> None:
    """Refuses an output that would be written over one of the files that were read."""
    read = {Path(each).resolve() for each in inputs if isinstance(each, str | Path)}
    if out is not None and Path(out).resolve() in read:
        raise InputError(f"{out}: is one of the inputs. Give the result another path.")


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """A text file that replaces `path` only once it is whole."""
    is_special = path.exists() and not path.is_file()  # such as /dev/stdout
    draft = path if is_special else path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not is_special:
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written: {error.strerror}. Choose another path."
        ) from None
    finally:
        if not is_special and draft.exists():
            draft.unlink()


def load_toml(path: Path, table_type: type[TableT]) -> TableT:
    try:
        content = tomllib.loads(read_text(path, MAX_TOML_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Mend that line.") from None
    with blaming(path):
        return check_table(content, table_type)


def check_table(content: object, table_type: type[TableT]) -> TableT:
    """Validate parsed content; the error names the first wrong key and its remedy."""
    try:
        return table_type.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
    key = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    given = f"{problem['input']!r:.60}"
    limits = problem.get("ctx", {})
    match problem["type"]:
        case "value_error":
            text = str(limits["error"])
        case "missing":
            text = "this key is missing. Add it."
        case "too_short":
            text = f"has {limits['actual_length']} entries. Give at least {limits['min_length']}."
        case "too_long":
            text = f"has {limits['actual_length']} entries. Give at most {limits['max_length']}."
        case "tuple_type" | "list_type":
            text = f"is {given}. Write a list: [1, 2, 3] for numbers, [[name]] for tables."
        case "model_type":
            text = f"is {given}. Write it as a table, under a heading in square brackets."
        case _:
            text = f"is {given}. {problem['msg'].replace('Input should be', 'Make it')}."
    raise InputError(f"{key}: {text}" if key else text)


def find_file(name_or_path: str | Path, bundle: Path, what: str, base: Path = Path()) -> Path:
    """A bundled file by its name, or else a path, taken from `base` if it is relative."""
    bundled = {file.stem: file for file in sorted(bundle.glob("*.toml"))}
    if isinstance(name_or_path, str) and name_or_path.lower() in bundled:
        return bundled[name_or_path.lower()]
    path = base / Path(name_or_path).expanduser()
    if not path.is_file():
        raise InputError(
            f"{str(name_or_path)!r} is neither a file nor a bundled {what}. "
            f"{suggest(str(name_or_path), bundled)}"
        )
    return path
