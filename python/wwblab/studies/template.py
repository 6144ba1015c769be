"""A command with placeholders, and what it becomes for one run. A level is only ever text."""

import difflib
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath

from wwblab.studies.factors import Codes, NamedSpace, mask_of

_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
_WINDOWS_SHELLS = ("cmd", "powershell", "pwsh")
_PLAIN = re.compile(r"[\w @%+=:,./-]*")
_PLAIN_ON_WINDOWS = re.compile(r"[\w @+=:,./\\~-]*")
_SIGNS = re.compile(r"""\\.|\$\(|["'`()]""", re.DOTALL)
_BRACED = re.compile(r"(?<![$%@\\])\{( ?[^\W\d][\w.-]* ?)\}")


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
        return {"mask": mask_of(run), "seed": seed, "run": number, "dir": folder} | levels

    def environment(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {variable_name(name): text for name, text in texts.items()}

    def filled(self, arguments: Sequence[str], texts: Mapping[str, str]) -> list[str]:
        """Replace each ``{name}``, and drop an argument that was only an empty level."""
        script, filled = _script_index(arguments), []
        for index, argument in enumerate(arguments):
            if index == script:
                filled.append(self._slot.sub(lambda slot: self._in_script(slot, texts), argument))
            elif (text := self._slot.sub(lambda slot: texts[slot[0][1:-1]], argument)) or (
                not argument
            ):
                filled.append(text)
        return filled

    def check_for_windows(
        self, program: str, arguments: Sequence[str], texts: Mapping[str, str]
    ) -> None:
        """Refuse text that a shell of Windows would obey: there, no quoting is safe."""
        path = PureWindowsPath(program.lower())
        if path.suffix in (".bat", ".cmd") or path.stem in _WINDOWS_SHELLS:
            for name in self._used(arguments):
                if not _PLAIN_ON_WINDOWS.fullmatch(texts[name]):
                    raise ValueError(
                        f"{path.name} would read {texts[name]!r} as shell syntax. "
                        f"Take it from the variable {variable_name(name)} in place of {{{name}}}"
                    )

    def line(self, run: Codes, seed: str = "0", number: str = "0", folder: str = ".") -> str:
        """Spell one run, with its build step, as a line to paste into a shell."""
        texts, lines = self.texts(run, seed, number, folder), []
        unused = [name for name in self.space.names if name not in self._used_anywhere]
        for step in filter(None, (self.build, self.command)):
            arguments = self.filled(step, texts)
            given = {variable_name(name): texts[name] for name in unused}
            named = re.findall(r"WWB_\w+", " ".join(arguments))
            given |= {key: text for key, text in self.environment(texts).items() if key in named}
            lines.append(_spelled(arguments, given))
        return " && ".join(lines)

    def uses(self, name: str, arguments: Sequence[str]) -> bool:
        """Tell whether some arguments hold a placeholder, or name its variable."""
        variable = re.compile(rf"{variable_name(name)}\b")
        return name in self._used(arguments) or any(map(variable.search, arguments))

    def warnings(self) -> Iterator[str]:
        """Point out a mistyped placeholder, and a factor that no argument uses."""
        arguments = (*self.build, *self.command)
        unused = [name for name in self.space.names if not self.uses(name, arguments)]
        if self.uses("mask", arguments) and "mask" not in self.space.names:
            unused = []
        known = {name.casefold(): name for name in self._names}
        for name in dict.fromkeys(m[1] for text in arguments for m in _BRACED.finditer(text)):
            close = difflib.get_close_matches(name.strip().casefold(), known, 1)
            # Braces are common in programs given inline, so those there need more to go on.
            alone = any(f"{{{name}}}" in word and " " not in word for word in arguments)
            if name not in self._names and (close or unused or alone):
                advice = f"Did you mean {{{known[close[0]]}}}?" if close else "It stays as it is."
                yield f"{{{name}}} is neither a factor nor mask, seed, run or dir. {advice}"
        for name in unused:
            yield (
                f"the command never uses {{{name}}}, so {name} does nothing "
                f"unless the program reads {variable_name(name)} or WWB_MASK."
            )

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

    def _in_script(self, slot: re.Match[str], texts: Mapping[str, str]) -> str:
        """Hand a shell any text that it would obey as a variable, whose value it never parses."""
        name = slot[0][1:-1]
        if _PLAIN.fullmatch(texts[name]) and not (name == "dir" and " " in texts[name]):
            return texts[name]
        if self.environment(texts)[variable := variable_name(name)] != texts[name]:
            raise ValueError(f"{name!r} shares {variable} with another factor; rename one")
        quote = _open_quote(slot.string[: slot.start()])
        return f'{quote}"${{{variable}}}"{quote}'


def _open_quote(script: str) -> str:
    """Return the quotation mark that is open at the end of a piece of shell script, if any."""
    opened = [""]
    for sign in _SIGNS.findall(script):
        inner = opened[-1]
        if inner == "'":
            opened = opened[:-1] if sign.endswith("'") else opened
        elif sign == inner or (sign == ")" and inner in ("(", "$(")):
            opened.pop()
        elif sign in (("$(", "`") if inner == '"' else ("$(", "`", "(", '"', "'")):
            opened.append(sign)
    return opened[-1] if opened[-1] in ("'", '"') else ""


def _script_index(arguments: Sequence[str]) -> int | None:
    """Find the script of ``sh -c SCRIPT``, even behind a wrapper such as ``env`` or ``nice``."""
    shell = False
    for index, argument in enumerate(arguments):
        if shell and re.fullmatch(r"-[a-z]*c[a-z]*", argument):
            return index + 1
        shell = shell or PureWindowsPath(argument).name.removesuffix(".exe") in _SHELLS
    return None


def _spelled(arguments: list[str], variables: Mapping[str, str]) -> str:
    if sys.platform == "win32":
        # Inside double quotes, cmd.exe obeys none of these signs.
        words = [subprocess.list2cmdline([word]) for word in arguments]
        words = [f'"{w}"' if re.fullmatch(r'[^"]*[&|<>^()][^"]*', w) else w for w in words]
        return "".join(f'set "{k}={text}" && ' for k, text in variables.items()) + " ".join(words)
    given = [f"{key}={shlex.quote(text)}" for key, text in variables.items()]
    return " ".join([*given, shlex.join(arguments)])
