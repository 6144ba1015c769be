"""Every example in the docs and in the docstrings runs."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
from tests.examples import run_examples

import wwbcore
import wwblab

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def modules_with_examples():
    for package in (wwbcore, wwblab):
        folder = Path(package.__file__).parent
        for path in sorted(folder.rglob("*.py")):
            if ">>> " in path.read_text(encoding="utf-8"):
                name = ".".join(path.relative_to(folder.parent).with_suffix("").parts)
                yield name.removesuffix(".__init__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstrings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = {name: getattr(wwbcore, name) for name in wwbcore.__all__}
    result = doctest.testmod(importlib.import_module(name), extraglobs=public)
    assert result.attempted, "doctest cannot reach this module's examples"
    assert not result.failed


def test_the_main_command_of_the_readme(wwb, tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    arguments = shlex.split(re.search(r"\.venv/bin/wwb (.*)", readme)[1])
    assert arguments == ["sweep"]
    done = wwb(*arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = re.findall(
        r"^ *(four|paired|added) +(\S+) +\d+ +[01]\.\d{3} .* of (\d+) *$", done.stdout, re.M
    )
    assert len({method for _, method, _ in rows}) == 6
    assert sum({track: int(tasks) for track, _, tasks in rows}.values()) == 36
