"""A command with placeholders, and what it becomes for one run. A level is only ever text."""

import difflib
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import PureWindowsPath

from wwblab.studies.factors import Codes, mask_of
from wwblab.studies.space import NamedSpace

_SHELL = re.compile(r"(a|r?ba|da|(m|pd|o)?k|z|t?c|fi|ya|po)?sh[\d.-]*|nu|flock|script|sbatch")
# These read their arguments as a script without being asked to.
_ALWAYS_A_SHELL = re.compile(r"cmd|powershell|pwsh|ssh|su|watch|parallel|hyperfine|.*\.(bat|cmd)")
_SCRIPT_FLAG = re.compile(r"-[a-zA-Z]*[cC][a-zA-Z]*|--(init-)?command.*|--wrap.*")
_PLAIN = re.compile(r"[\w @%+=:,./-]*")
_PLAIN_ON_WINDOWS = re.compile(r"[\w @+=:,./\\~-]*")
_BRACED = re.compile(r"(?<![$%@\\])\{(?!(?:print|next|exit)\})( ?[^\W\d][\w.-]* ?)\}")


def variable_name(name: str) -> str:
    """Return the environment variable that carries a placeholder's text."""
    return "WWB_" + re.sub(r"[^A-Z0-9]", "_", name.upper())


@dataclass(frozen=True)
class Template:
    """The user's program and its build step, as lists of arguments."""

    space: NamedSpace
    command: tuple[str, ...]
    build: tuple[str, ...] = ()

    def texts(self, run: Codes, seed: str, number: str, folder: str) -> dict[str, str]:
        """Return the text of each placeholder. A factor hides a built-in one of its name."""
        levels = {name: str(level) for name, level in self.space.setting(run).items()}
        mask = "" if self.space.has_ranges else mask_of(run)
        return {"mask": mask, "seed": seed, "run": number, "dir": folder} | levels

    def environment(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {variable_name(name): text for name, text in texts.items()}

    def filled(self, arguments: Sequence[str], texts: Mapping[str, str]) -> list[str]:
        """Replace each ``{name}``, and drop an argument that was only an empty level."""
        filled = [self._slot.sub(lambda slot: texts[slot[0][1:-1]], word) for word in arguments]
        self.check_plain([*filled[:1], *arguments[1:]], texts)
        return [text for text, word in zip(filled, arguments, strict=True) if text or not word]

    def check_plain(self, arguments: Sequence[str], texts: Mapping[str, str]) -> None:
        """Refuse text that a shell would obey. No quoting is safe in every script."""
        shell, exposed = _exposed(arguments)
        plain = _PLAIN_ON_WINDOWS if sys.platform == "win32" else _PLAIN
        for name in sorted(self._used(exposed)):
            if name in self.space.names and any(f"${{{name}}}" in word for word in exposed):
                raise ValueError(
                    f"{shell} would take the level in ${{{name}}} for a variable's name. Write "
                    f"{{{name}}} for the level, or ${name} for a variable of the script"
                )
            if not plain.fullmatch(text := texts[name]) or (name == "dir" and " " in text):
                raise ValueError(
                    f"{shell} would read {text!r} as shell syntax. In place of {{{name}}}, use "
                    f'its variable, as in "${variable_name(name)}"'
                )

    def check(self, folder: str) -> None:
        """Refuse what would spoil the runs, before the first one."""
        owners = {variable_name("mask"): "the whole mask"}
        for name in self.space.names:
            owner = owners.setdefault(variable := variable_name(name), repr(name))
            # A name with no ASCII letter or digit can still reach the command as an argument.
            if owner != repr(name) and variable != "WWB_" + "_" * len(name):
                raise ValueError(f"{name!r} and {owner} would share {variable}; rename one")
        first = self.texts(tuple(f.code(f.levels[0]) for f in self.space.factors), "0", "0", folder)
        for factor, step in product(self.space.factors, filter(None, (self.build, self.command))):
            for level in factor.levels:
                self.filled(step, first | {factor.name: str(level)})
        self.warnings()

    def warnings(self) -> list[str]:
        """Point out unknown placeholders and unused factors. Refuse a slip that makes both."""
        arguments, names = (*self.build, *self.command), self.space.names
        masked = self.uses("mask", arguments) and "mask" not in names
        if masked and self.space.has_ranges:
            raise ValueError("{mask} cannot hold a number in a range; use each factor's name")
        unused = [name for name in names if not masked and not self.uses(name, arguments)]
        warnings = []
        for name in dict.fromkeys(m[1] for text in arguments for m in _BRACED.finditer(text)):
            if name in self._names:
                continue
            doubt = f"{{{name}}} is neither a factor nor mask, seed, run or dir."
            if meant := _closest(name, unused):
                raise ValueError(f"{doubt} Did you mean {{{meant}}}, which is never used?")
            # Braces are common in programs given inline, so those there need more to go on.
            alone = any(f"{{{name}}}" in word and " " not in word for word in arguments)
            if (meant := _closest(name, self._names)) or unused or alone:
                warnings.append(f"{doubt} Did you mean {{{meant}}}?" if meant else doubt)
        return warnings + [
            f"the command never uses {{{name}}}, so {name} does nothing "
            f"unless the program reads {variable_name(name)} or WWB_MASK."
            for name in unused
        ]

    def line(self, run: Codes, seed: str = "0", number: str = "0", folder: str = ".") -> str | None:
        """Spell one run, with its build step, as a line to paste into a shell, if that is safe."""
        texts, lines = self.texts(run, seed, number, folder), []
        unused = [name for name in self.space.names if name not in self._used_anywhere]
        for step in filter(None, (self.build, self.command)):
            try:
                arguments = self.filled(step, texts)
            except ValueError:
                return None
            given = {variable_name(name): texts[name] for name in unused}
            named = re.findall(r"WWB_\w+", " ".join(arguments))
            given |= {key: text for key, text in self.environment(texts).items() if key in named}
            lines.append(_spelled(arguments, given))
        return " && ".join(lines)

    def uses(self, name: str, arguments: Sequence[str]) -> bool:
        """Tell whether some arguments hold a placeholder, or name its variable."""
        variable = re.compile(rf"{variable_name(name)}\b")
        return name in self._used(arguments) or any(map(variable.search, arguments))

    @cached_property
    def _names(self) -> list[str]:
        return ["mask", "seed", "run", "dir", *self.space.names]

    @cached_property
    def _slot(self) -> re.Pattern[str]:
        own = (re.escape(f"{{{name}}}") for name in ("mask", *self.space.names))
        # In a script, ${dir} is the script's own variable.
        return re.compile("|".join([*own, r"(?<!\$)\{(?:seed|run|dir)\}"]))

    @cached_property
    def _used_anywhere(self) -> set[str]:
        used = self._used((*self.build, *self.command))
        return {*used, *self.space.names} if "mask" in used else used

    def _used(self, arguments: Sequence[str]) -> set[str]:
        return {slot[1:-1] for argument in arguments for slot in self._slot.findall(argument)}


def _closest(name: str, names: Sequence[str]) -> str | None:
    known = {each.casefold(): each for each in names}
    return next(map(known.get, difflib.get_close_matches(name.strip().casefold(), known, 1)), None)


def _exposed(arguments: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Find a shell, even behind ``env`` or ``nice``, and the arguments that may be its script."""
    for index, argument in enumerate(arguments):
        name = PureWindowsPath(argument.lower()).name.removesuffix(".exe")
        rest = arguments[index + 1 :]
        if _ALWAYS_A_SHELL.fullmatch(name):
            return name, rest
        if _SHELL.fullmatch(name) and any(map(_SCRIPT_FLAG.fullmatch, rest)):
            # After a script that takes parameters, a whole argument is one of them.
            end = next(
                (i for i, word in enumerate(rest) if re.search(r"\$\{?[\d@]", word)), len(rest)
            )
            later = [word for word in rest[end + 1 :] if not re.fullmatch(r"\{[^{}]*\}", word)]
            return name, [*rest[: end + 1], *later]
    return "", ()


def _spelled(arguments: list[str], variables: Mapping[str, str]) -> str:
    if sys.platform == "win32":
        # Inside double quotes, cmd.exe obeys none of these signs.
        words = [subprocess.list2cmdline([word]) for word in arguments]
        words = [f'"{w}"' if re.fullmatch(r'[^"]*[&|<>^()][^"]*', w) else w for w in words]
        return "".join(f'set "{k}={text}" && ' for k, text in variables.items()) + " ".join(words)
    given = [f"{key}={shlex.quote(text)}" for key, text in variables.items()]
    return " ".join([*given, shlex.join(arguments)])
