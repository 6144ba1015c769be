"""A name means one thing: no two top-level classes in the source share one."""

import ast
from collections import defaultdict
from pathlib import Path

import wwbcore
import wwblab


def classes():
    for package in (wwbcore, wwblab):
        folder = Path(package.__file__).parent
        for path in folder.rglob("*.py"):
            # An agent reads one workflow alone, and each has its Inputs, Answers and Settings.
            if path.parent.name == "_workflows" and path.name != "__init__.py":
                continue
            for node in ast.parse(path.read_text(encoding="utf-8")).body:
                if isinstance(node, ast.ClassDef):
                    yield node.name.lstrip("_"), path.relative_to(folder.parent).as_posix()


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for name, path in classes():
        places[name].append(path)
    assert {"Explorer", "Task"} <= places.keys()
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
