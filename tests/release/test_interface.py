"""Every name, signature and flag of release 397bd06 is still offered."""

import ast
from inspect import Parameter

import pytest
import typer
from tests.release.frozen import FROZEN
from tests.test_public import interface

from wwblab.cli import app

THEN = (FROZEN / "public.txt").read_text(encoding="utf-8").splitlines()
REQUIRED = "required"


def parameters(signature):
    """Read ``(a, b=1)`` as a name, a kind and a default for each parameter."""
    spec = ast.parse(f"def f{signature}: ...").body[0].args
    kinds = [Parameter.POSITIONAL_ONLY] * len(spec.posonlyargs)
    kinds += [Parameter.POSITIONAL_OR_KEYWORD] * len(spec.args)
    defaults = [None] * (len(kinds) - len(spec.defaults)) + spec.defaults
    named = list(zip(spec.posonlyargs + spec.args, kinds, defaults, strict=True))
    for argument, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True):
        named.append((argument, Parameter.KEYWORD_ONLY, default))
    listed = [(a.arg, kind, ast.unparse(value) if value else REQUIRED) for a, kind, value in named]
    rest = {"*": spec.vararg, "**": spec.kwarg}
    return listed, {stars for stars, argument in rest.items() if argument}


def extends(now, then):
    """Tell whether the old parameters are as they were, and the new ones optional and last."""
    (new, new_rest), (old, old_rest) = parameters(now), parameters(then)
    added = new[len(old) :]
    return (
        len(new) >= len(old)
        # A parameter that was required may gain a default.
        and all(was in (kept, (*kept[:2], REQUIRED)) for was, kept in zip(old, new, strict=False))
        and all(default != REQUIRED for _, _, default in added)
        and old_rest <= new_rest
    )


def by_name(lines):
    parts = (line.partition("(") for line in lines if not line.startswith("wwb "))
    return {name: bracket + rest for name, bracket, rest in parts}


@pytest.mark.parametrize(
    ("now", "allowed"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a, b=1, *, c=2, d=None)", True),
        ("(a=0, b=1, *, c=2)", True),
        ("(a, b, *, c=2)", False),
        ("(a, b=1, *, c=2, d)", False),
        ("(a, d=0, b=1, *, c=2)", False),
        ("(a, b=2, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, b=1)", False),
    ],
)
def test_what_counts_as_compatible(now, allowed):
    assert extends(now, "(a, b=1, *, c=2)") == allowed


def test_python_names_and_signatures():
    now, then = by_name(interface()), by_name(THEN)
    assert sorted(then.keys() - now.keys()) == []
    changed = {
        name: (signature, now[name])
        for name, signature in then.items()
        if signature and not (now[name] and extends(now[name], signature))
    }
    assert changed == {}


def test_commands_and_flags():
    def spellings(command, path):
        yield path
        for parameter in command.params:
            yield from (f"{path} {flag}" for flag in parameter.opts + parameter.secondary_opts)
        for name, child in getattr(command, "commands", {}).items():
            yield from spellings(child, f"{path} {name}")

    # A flag may gain another spelling, so each is looked for alone.
    now, then = set(spellings(typer.main.get_command(app), "wwb")), set()
    for line in THEN:
        if line.startswith("wwb "):
            path, *flags = line.split(" -")
            then |= {path, *(f"{path} -{flag}" for flag in flags)}
    assert len(then) > 100
    assert sorted(then - now) == []
