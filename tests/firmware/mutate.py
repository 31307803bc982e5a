"""Mutation run over the safety and wire code: `python tests/firmware/mutate.py [MODULE...]`.

Each mutant changes one operator, number or condition, or drops one statement. The run fails if
one passes the tests without a reason in mutation_survivors.toml.
"""

import ast
import copy
import os
import shutil
import signal
import sys
import tempfile
import tomllib
from pathlib import Path

import hypothesis.strategies  # noqa: F401 (loaded once, before the forks)
import pytest

ROOT = Path(__file__).resolve().parents[2]
LOOP, OUTPUTS = "firmware/test_board_loop.py", "firmware/test_outputs.py"
TESTS_OF = {
    "limphome_wire/frames": ["wire/test_frames.py", "firmware/test_guard.py"],
    "limphome_wire/messages": ["wire/test_frames.py", LOOP],
    "limphome_fw/guard": ["firmware/test_guard.py", LOOP],
    "limphome_fw/console": ["firmware/test_console.py"],
    "limphome_fw/outputs": [OUTPUTS, LOOP],
    "limphome_fw/telemetry": [LOOP],
    "limphome_fw/board": [LOOP, OUTPUTS],
    "limphome_fw/start": ["firmware/test_start.py"],
}
TIMEOUT_S = 15  # a mutant that hangs has been noticed
SWAPS = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.FloorDiv, ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv, ast.LShift: ast.RShift, ast.RShift: ast.LShift, ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd, ast.BitXor: ast.BitAnd, ast.And: ast.Or, ast.Or: ast.And,
    ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq, ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In,
}  # fmt: skip
STATEMENTS = ast.Assign, ast.AugAssign, ast.Expr, ast.Raise, ast.Return, ast.Break, ast.Continue


def variants(node):
    """What might stand in this node's place."""

    def changed(**fields):
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in SWAPS:
        yield changed(op=SWAPS[type(node.op)]())
    if isinstance(node, ast.BoolOp):
        for at in range(len(node.values)):
            rest = node.values[:at] + node.values[at + 1 :]
            yield changed(values=rest) if rest[1:] else rest[0]
    if isinstance(node, ast.Compare):
        for at, operator in enumerate(node.ops):
            yield changed(ops=[*node.ops[:at], SWAPS[type(operator)](), *node.ops[at + 1 :]])
    if isinstance(node, ast.UnaryOp):
        yield node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        yield changed(value=not node.value if isinstance(node.value, bool) else node.value + 1)
    if isinstance(node, ast.If | ast.IfExp):
        yield changed(test=ast.Constant(True))
        yield changed(test=ast.Constant(False))
    if isinstance(node, ast.Name) and node.id in ("min", "max"):
        yield changed(id="max" if node.id == "min" else "min")
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, STATEMENTS) and not docstring:
        yield ast.Pass()


def mutate(node):
    """Change the tree in place, yielding once for each mutant, and restore it."""
    for field, content in ast.iter_fields(node):
        children = content if isinstance(content, list) else [content]
        for at, child in enumerate(children):
            if not isinstance(child, ast.AST) or field in ("annotation", "returns"):
                continue
            if isinstance(child, ast.stmt) and "TYPE_CHECKING" in ast.unparse(child)[:20]:
                continue
            for variant in [*variants(child), child]:
                if isinstance(content, list):
                    content[at] = variant
                else:
                    setattr(node, field, variant)
                if variant is not child:
                    yield
            yield from mutate(child)


def describe(before, after):
    """The first line that differs, as "scope: old => new"."""
    scope = ""
    for old, new in zip(before.splitlines(), after.splitlines(), strict=False):
        if old != new:
            return f"{scope}{old.strip()} => {new.strip()}"
        if old.lstrip().startswith(("def ", "class ")):
            scope = old.split()[1].split("(")[0].rstrip(":") + ": "
    return "nothing"


def passes(tests, firmware):
    if (child := os.fork()) == 0:
        signal.alarm(TIMEOUT_S)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sys.path.insert(0, str(firmware))
        paths = [str(ROOT / "tests" / test) for test in tests]
        os._exit(pytest.main(["-x", "--assert=plain", "--tb=no", "-pno:cacheprovider", *paths]))
    return os.waitpid(child, 0)[1] == 0


def main(chosen):
    import limphome.model.wiring  # noqa: F401 (likewise)

    sys.dont_write_bytecode = True
    explained = tomllib.loads(Path(__file__).with_name("mutation_survivors.toml").read_text())
    known = {mutant for mutants in explained.values() for mutant in mutants}
    total = survivors = unexplained = 0
    with tempfile.TemporaryDirectory() as folder:
        firmware = Path(folder, "firmware")
        shutil.copytree(ROOT / "firmware", firmware, ignore=shutil.ignore_patterns("__pycache__"))
        for module, tests in TESTS_OF.items():
            name = Path(module).name
            if chosen and name not in chosen:
                continue
            path = firmware / f"{module}.py"
            tree = ast.parse(path.read_text())
            original = ast.unparse(tree)
            assert passes(tests, firmware), f"{tests} fail with no mutant"
            for _ in mutate(tree):
                if (mutated := ast.unparse(tree)) == original:
                    continue
                total += 1
                path.write_text(mutated)
                if passes(tests, firmware):
                    survivors += 1
                    if (mutant := f"{name}.{describe(original, mutated)}") not in known:
                        unexplained += 1
                        print(mutant, flush=True)
            path.write_text(original)
            print(f"# after {name}: {total} mutants, {survivors} survived", flush=True)
    print(f"{total} mutants, {survivors} survivors, {unexplained} unexplained")
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
