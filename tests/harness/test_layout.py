"""What tests share lives in a module without tests, so that any test file can move or go."""

import ast

import pytest

from tests.harness import ROOT


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names)


def is_in_tests(name):
    return name.partition(".")[0] == "tests"


def is_a_test_module(name):
    return (is_in_tests(name) or name.startswith(".")) and ".test_" in name


@pytest.mark.parametrize(("folder", "forbidden"), [("tests", is_a_test_module), ("benchmarks", is_in_tests)])
def test_nothing_imports_a_test_module_and_benchmarks_import_nothing_from_tests(folder, forbidden):
    imports = [
        (str(path.relative_to(ROOT)), name)
        for path in (ROOT / folder).rglob("*.py")
        if "node_modules" not in path.parts
        for name in imported_by(path.read_bytes())
    ]
    assert imports
    assert [(path, name) for path, name in imports if forbidden(name)] == []
