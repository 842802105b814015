"""Mutation testing of the safety code: `make mutate`, or `make mutate PARTS="gate homing"`.

The mutations are mutmut's, and four more. Its own runner passes over decorated functions, which
every kernel is, and over constants. So here pytest collects once, with numba off, and a fork runs
the tests on each mutant. No file is changed. It fails unless the survivors are just those listed.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import libcst as cst
import pytest
import tomli
from libcst import matchers
from mutmut.mutation.mutators import mutation_operators

ROOT = Path(__file__).parents[1]
LISTED = Path("tests/safety/survivors.toml")
TESTS = "tests/safety", "tests/runtime/test_gate.py"
PARTS = {
    "gate": ["controlsvc/runtime/gate.py"],
    "reactions": ["controlsvc/runtime/reactions.py", "controlsvc/runtime/safety.py"],
    "monitors": ["controlsvc/runtime/monitors.py"],
    "barriers": ["controlsvc/control/barriers/[a-z]*.py"],
    "homing": ["drivers/hardware/homing.py"],
    "wheels": ["controlsvc/runtime/rolling/traction.py"],
    "base": ["controlsvc/runtime/rolling/witness.py", "controlsvc/runtime/rolling/tick.py"],
}
# These put None in place of a value, or leave out an argument: mypy and numba refuse the result.
ILL_TYPED = "assignment", "argument.removal"
PATIENCE = 5.0  # [s] of CPU in one test, after which a mutant counts as looping for ever


def drop_statement(node):
    declares = matchers.matches(node, matchers.Expr(matchers.SimpleString()))
    stores = isinstance(node, cst.Assign) and not isinstance(node.targets[0].target, cst.Name)
    if stores or (isinstance(node, cst.AugAssign | cst.Expr | cst.Raise) and not declares):
        yield cst.Pass()


def drop_bound(node):
    """min(a, b) becomes a, and b."""
    if matchers.matches(node.func, matchers.Name("min") | matchers.Name("max")):
        values = [argument.value for argument in node.args if not argument.keyword]
        for index in range(len(values) if len(values) > 1 else 0):
            rest = [cst.Arg(value) for value in values[:index] + values[index + 1 :]]
            yield node.with_changes(args=rest) if rest[1:] else bracketed(rest[0].value)


def drop_abs(node):
    if matchers.matches(node.func, matchers.Name("abs")):
        yield bracketed(node.args[0].value)


def halve(node):
    """mutmut only adds 1, which says little of a margin or a share."""
    if node.evaluated_value:
        yield cst.Float(repr(node.evaluated_value / 2))


def bracketed(node):
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


OPERATORS = [
    *((kind, operator) for kind, name, operator in mutation_operators if name not in ILL_TYPED),
    (cst.BaseSmallStatement, drop_statement),
    (cst.Call, drop_bound),
    (cst.Call, drop_abs),
    (cst.Float, halve),
]


class Mutant(NamedTuple):
    name: str  # file.function: the line as it has become
    function: str  # empty outside any
    source: str


def walk(node, function="", unit=None):
    """Each node that runs, with its function, and the statement of the module or class it is in."""
    if isinstance(node, cst.Annotation | cst.Import | cst.ImportFrom):
        return
    function = node.name.value if isinstance(node, cst.FunctionDef) else function
    if unit is None and isinstance(node, cst.FunctionDef | cst.SimpleStatementLine):
        unit = node
    if unit is not None:
        yield node, function, unit
    for child in node.children:
        yield from walk(child, function, unit)


def mutants_of(path):
    source, code = path.read_text(), cst.Module([]).code_for_node
    lines, positions = source.splitlines(), cst.MetadataWrapper(cst.parse_module(source))
    places = positions.resolve(cst.metadata.PositionProvider)
    for node, function, unit in walk(positions.module):
        for new in (n for kind, of in OPERATORS if isinstance(node, kind) for n in of(node)):
            start, end = places[unit].start, places[unit].end
            first = start.line - 1 - len(getattr(unit, "decorators", ()))
            changed = unit.deep_replace(node, new).with_changes(leading_lines=())
            after = [" " * start.column + line for line in code(changed).splitlines()]
            pairs = zip(lines[first:], after, strict=False)
            was, now = next(pair for pair in pairs if pair[0].strip() != pair[1].strip())
            told = f"without {was.strip()}" if isinstance(new, cst.Pass) else now.strip()
            name = f"{path.stem}{'.' * bool(function)}{function}: {told.split('  # ')[0]}"
            text = "\n".join([*lines[:first], *after, *lines[end.line :]])
            yield Mutant(name, function, text)


def module_of(path):
    name = ".".join(path.with_suffix("").parts)
    return importlib.import_module(name.replace("drivers.", "controlsvc_drivers.", 1))


def install(module, code):
    """Run `code` as `module`, also for all that have imported names from it."""
    names = vars(module)
    before = {name: names.pop(name) for name in list(names) if not name.startswith("__")}
    exec(code, names)
    changed = [name for name, value in before.items() if names.get(name) is not value]
    for title, other in list(sys.modules.items()):
        for name in changed if title.startswith(("controlsvc", "tests")) else ():
            if vars(other).get(name, other) is before[name]:
                setattr(other, name, names.get(name))


class Campaign:
    """A pytest plugin, in place of its loop over the tests."""

    def __init__(self, parts, only):
        self.paths = {
            part: [p for pattern in PARTS[part] for p in sorted(Path().glob(pattern))]
            for part in parts
        }
        self.only, self.forked = only, False
        self.killed = Counter()
        self.survivors = {part: Counter() for part in parts}  # by name

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if self.forked and call.excinfo:
            os._exit(1)

    def pytest_runtestloop(self, session):
        calls = {test: self._calls_of(test) for test in session.items}
        if session.testsfailed:
            raise session.Failed("The tests fail with no mutation.")
        gc.freeze()  # or a fork's collector would copy all memory
        for part, paths in self.paths.items():
            for path in paths:
                self._mutate(part, path, calls)
        return True

    def _calls_of(self, test):
        codes = set()
        sys.settrace(lambda frame, *_: codes.add(frame.f_code))
        test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
        sys.settrace(None)
        return {(code.co_filename, code.co_name) for code in codes}

    def _mutate(self, part, path, calls):
        module = module_of(path)
        file = module.__file__
        tests = [test for test in calls if any(called == file for called, _ in calls[test])]
        if self._killer(module, path.read_text(), tests) is not None:
            pytest.exit(f"Tests fail once {path} is loaded anew, so no kill would count.", 1)
        for mutant in mutants_of(path):
            if self.only and mutant.name not in self.only:
                continue
            near = [t for t in tests if not mutant.function or (file, mutant.function) in calls[t]]
            killer = self._killer(module, mutant.source, near)
            if killer is not None:
                self.killed[part] += 1
                tests.sort(key=lambda test: test is not killer)  # it may well kill the next too
            else:
                self.survivors[part][mutant.name] += 1

    def _killer(self, module, source, tests):
        """The first test that fails, the module if it does not load, or None."""
        code, (reader, writer) = compile(source, module.__file__, "exec"), os.pipe()
        if not (child := os.fork()):
            try:
                self.forked = True
                for stream in 1, 2:
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                install(module, code)
                for test, following in zip(tests, [*tests[1:], None], strict=False):
                    os.write(writer, b".")
                    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
                    test.ihook.pytest_runtest_protocol(item=test, nextitem=following)
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writer)
        with open(reader, "rb") as pipe:
            begun = len(pipe.read())
        return [module, *tests][begun] if os.waitpid(child, 0)[1] else None


def report(campaign):
    """Print the counts, and each departure from the list. Returns how many of those there are."""
    entries = tomli.loads(LISTED.read_text())["equivalent"]
    listed, faults, rows = Counter(name for e in entries for name in e["mutants"]), [], {}
    for part, survivors in campaign.survivors.items():
        files, killed = {path.stem for path in campaign.paths[part]}, campaign.killed[part]
        unexplained, gone = survivors - listed, listed - survivors
        faults += [f"survives  {name}" for name in unexplained.elements()]
        for name in () if campaign.only else gone.elements():
            if name.split(":")[0].split(".")[0] in files:
                faults.append(f"listed, but no survivor  {name}")
        equivalent = (survivors & listed).total()
        rows[part] = killed + survivors.total(), killed, equivalent, unexplained.total()
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    for fault in faults:
        print(fault)
    for part, row in {"": ("mutants", "killed", "equivalent", "unexplained"), **rows}.items():
        print(f"{part:10}" + "".join(f"{cell:>12}" for cell in row))
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--again", type=Path, help="try only the survivors in this earlier output")
    given, began = parser.parse_args(), time.monotonic()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    earlier = given.again.read_text().splitlines() if given.again else []
    os.chdir(ROOT)
    os.environ.update(NUMBA_DISABLE_JIT="1", OPENBLAS_NUM_THREADS="1")
    campaign = Campaign(given.parts or PARTS, {line.removeprefix("survives  ") for line in earlier})
    options = "-q", "-s", "--timeout=0", "-pno:cacheprovider", "-pno:faulthandler", "-knot compiled"
    if failure := pytest.main([*options, *TESTS], [campaign]):
        return failure
    faults = report(campaign)
    cpu = sum(os.times()[:4])
    print(f"{time.monotonic() - began:.0f} s, of which {cpu:.0f} s on one core.")
    return faults and f"Kill each survivor with a test, or show in {LISTED} that it is equivalent."


if __name__ == "__main__":
    sys.exit(main())
