"""The options of ``wwb run`` and ``wwb suggest``, from the text that was typed."""

import math
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from wwblab.studies.definition import Options
from wwblab.studies.factors import Setting, factor_of
from wwblab.studies.reading import options
from wwblab.studies.running.scores import converted
from wwblab.studies.store.changes import given
from wwblab.studies.units import amount

_AS_THEY_ARE = ("minimize", "goal", "repeats", "method", "seed", "encoding", "decimal", "sheet")
_SHELL_WORDS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1")


def options_in(typed: Mapping[str, Any]) -> Options:
    """Return what a command's parameters state of the study, and of how its file is read."""
    kinds = typed["ordered"] or (), typed["categorical"] or ()
    names, levels = options.parse_columns(typed.get("factors"), typed["factor"] or (), *kinds)
    build, warmup, timeout = map(typed.get, ("build", "warmup", "timeout"))
    return given(
        factors=names,
        levels={name: factor_of(name, listed) for name, listed in levels.items()},
        guessed=levels.keys() - {*kinds[0], *kinds[1]},
        responses=options.parse_responses(typed["response"] or (), typed["minimize"]),
        baseline=setting_in([typed["baseline"]] if typed["baseline"] else None),
        invalid=map(options.parse_setting, typed["invalid"] or ()),
        inactive_unless=options.parse_rules(typed["inactive_unless"] or ()),
        require=filter(None, typed["require"]) if typed["require"] else None,
        was=setting_in(typed["was"]),
        program=given(
            command=typed.get("command"),
            build=None if build is None else split_build(build),
            pattern=typed.get("pattern") or None,
            time=["yes"] if typed.get("timed") else None,
            warmup=None if warmup is None else [str(warmup)] * bool(warmup),
            timeout=None if timeout is None else [f"{timeout:.15g}"] * (timeout != math.inf),
        ),
        **{name: typed.get(name) for name in _AS_THEY_ARE},
    )


def setting_in(texts: Sequence[str] | None) -> Setting | None:
    return options.parse_setting(",".join(texts)) if texts else None


def seconds_in(text: str | None) -> float | None:
    """Read ``--max-time``. A bare number counts seconds."""
    if text is None:
        return None
    found = amount(re.sub(r"(?<=\d)m$", "min", text.strip()))
    seconds = found and (converted(found, "s") if found.unit else found.value)
    if not seconds or seconds < 0:
        raise ValueError(f"--max-time takes a duration such as 90, 30min or 2h, got {text!r}")
    return seconds


def split_build(text: str) -> tuple[str, ...]:
    """Split ``--build`` into arguments. That comes before any level is put in."""
    try:
        words = shlex.split(text, posix=sys.platform != "win32")
    except ValueError as error:
        raise ValueError(f"--build {text!r}: {str(error).lower()}") from None
    if signs := [word for word in words if word in _SHELL_WORDS]:
        raise ValueError(f"no shell runs --build; for {signs[0]}, write --build \"sh -c '...'\"")
    if sys.platform == "win32":  # There a backslash is part of a path, and quotes were left on.
        words = [word[1:-1] if word[0] == word[-1] == '"' else word for word in words]
    return tuple(words)
