"""Placeholders, and the processes that they end up in."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.lab.studies.running.programs import python

from wwblab.studies.definition import Definition
from wwblab.studies.factors import NamedFactor
from wwblab.studies.running import process
from wwblab.studies.running.arguments import split_build
from wwblab.studies.running.command import Program
from wwblab.studies.running.process import Processes
from wwblab.studies.secrets import hidden, without
from wwblab.studies.space import NamedSpace
from wwblab.studies.template import Template

AWKWARD = "$(touch x); `touch y` 'a' \"b\" * {B} \\"
SPACE = NamedSpace.of([NamedFactor("my flag", ("", AWKWARD)), NamedFactor("B", ("0", "1"))])


def make(arguments, run=(1, 0), timeout=None):
    kept = {"timeout": [str(timeout)] if timeout else []}
    program = Program(Definition(SPACE, {"score": False}, program=kept), {"command": (*arguments,)})
    return program(SPACE.setting(run), "3", "7", Path("d"))


def test_levels_reach_the_program_untouched():
    code = "import os, sys; print([os.environ['WWB_MY_FLAG'], *sys.argv[1:]])"
    arguments = python(code, "{my flag}", "-b{B}", "{mask}", "{other}", "{seed}/{run}/{dir}${dir}")
    rest = ["{other}", "3/7/d${dir}"]
    assert make(arguments).last.output.decode() == f"{[AWKWARD, AWKWARD, '-b0', '10', *rest]}\n"
    assert make(arguments, (0, 1)).last.output.decode() == f"{['', '-b1', '01', *rest]}\n"
    assert os.listdir() == ["d"]  # It holds the output of these runs, which have no score.


@pytest.mark.parametrize(
    "arguments",
    [
        ("sh", "-c", "echo {my flag}"),
        ("env", "/bin/bash", "-c", "-e", "echo '{my flag}'"),
        ("bash", "-o", "pipefail", "-ec", "--", '# it\'s\necho "{my flag}"'),
        ("busybox", "ash", "-c", "{my flag}"),
        ("fish", "--command=echo {my flag}"),
        ("sbatch", "--wait", "--wrap=bench {my flag}"),
        ("ssh", "box", "bench", "{my flag}"),
    ],
)
def test_a_level_that_a_shell_would_obey_is_refused(arguments):
    template = Template(SPACE, arguments)
    with pytest.raises(ValueError, match=r'shell syntax.*"\$WWB_MY_FLAG"'):
        template.check("d")
    assert template.line((1, 0)) is None


@pytest.mark.parametrize(
    "arguments",
    [
        ("sh", "-c", 'printf %s "$WWB_MY_FLAG" # {B}'),
        ("sh", "-c", 'printf %s "$1"', "name", "{my flag}"),
        ("sh", "script.sh", "{my flag}"),
    ],
)
def test_a_shell_takes_any_level_as_a_variable_or_a_parameter(arguments):
    Path("script.sh").write_text('printf %s "$1"')
    pasted = subprocess.check_output(["sh", "-c", Template(SPACE, arguments).line((1, 0))])
    assert make(arguments).last.output == pasted == AWKWARD.encode()
    assert not {"x", "y"} & {*os.listdir()}


def test_a_slip_that_leaves_a_factor_unused_is_refused():
    space = NamedSpace.of([NamedFactor("point"), NamedFactor("lto")])
    with pytest.raises(ValueError, match=r"Did you mean \{lto}"):
        Template(space, ("./bench", "{point}", "{lot}")).check("d")
    Template(space, ("sh", "-c", "echo ${HOME} ${LTO} | awk '{print}'")).check("d")


@pytest.mark.parametrize(
    "words",
    [
        "env HF_TOKEN=@ train",
        "train --api-key @ --n 3",
        "train --db-password=@",
        "train --wandb_key @",
        "env 'AWS_SECRET_ACCESS_KEY=@ @' train",
        "sh -c 'export MY_TOKEN=\"@ @\"; train --hf-token @ && echo 1'",
        "sh -c 'PASSWORD=@ train {B}'",
        "curl -H 'Authorization: Bearer @' https://me:@@example.org/?access_token=@&n=1",
        """train '{"apiKey": "@"}'""",
        "sh -c 'echo token: @ > hub.yml; echo per token: 12; echo next HF_TOKEN: @'",
        "sh -c 'curl -H \"Super Token: @\"; run --first token:@'",
        "env OPENAI_API_KEY_2=@ HF_TOKEN_READ=@ train --api-key-prod @ --hf-tokenizer bert",
    ],
)
def test_secrets_are_hidden_and_nothing_else(words):
    def having(secret):
        return tuple(
            shlex.split(words.replace("@@", "@\0").replace("@", secret).replace("\0", "@"))
        )

    shown = hidden(having("s3cret"))
    assert shown == tuple(word.replace("*** ***", "***") for word in having("***"))
    assert hidden(shown) == shown


PIECES = [
    "A_TOKEN",
    "--api-key",
    "=",
    ": ",
    " ",
    "'",
    '"',
    "x1",
    "{B}",
    "://u:",
    "@",
    "-c",
    "$",
    "\n",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=3))
def test_a_command_that_is_read_back_is_the_same_command(words):
    assert hidden(hidden(words)) == hidden(words)


def test_what_only_sounds_like_a_secret_stays():
    words = "train --max-tokens 5 --tokenizer bert --eos-token x --token-file t --token {B} key=len"
    assert hidden(words.split()) == tuple(words.split())


@pytest.mark.parametrize("phrase", ["Unexpected token: else", "ms per token: 12.5"])
def test_a_token_of_text_is_no_secret(phrase):
    words = ("sh", "-c", f"bench | grep '{phrase}'")
    assert hidden(words) == words
    assert without(f"bench: {phrase}", words) == f"bench: {phrase}"


def test_the_line_to_paste_has_the_build_and_the_variables():
    space = NamedSpace.of([NamedFactor("f", ("", "-Wl,-O1 x")), NamedFactor("n", ("1", "8"))])
    line = Template(space, ("./bench", "{seed}"), ("cc", "{f}")).line((1, 1))
    assert line == "WWB_N=8 cc '-Wl,-O1 x' && WWB_N=8 ./bench 0"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["{opt}", "{lto}"], []),
        (["{mask}"], []),
        (["{opt}", "echo $WWB_LTO ${HOME}; awk '{print}'"], []),
        (["{opt}"], ["never uses {lto}"]),
        (["{opt}", "{Opt}", "{lto}"], ["Did you mean {opt}?"]),
        (["{opt}", "{lto}", "--seed={sed}"], ["Did you mean {seed}?"]),
        (["{opt}", "{lto}", "{threads}"], ["{threads} is neither"]),
    ],
)
def test_slips_in_a_command_are_pointed_out(arguments, said):
    space = NamedSpace.of([NamedFactor("opt"), NamedFactor("lto")])
    warnings = Template(space, ("./bench", *arguments)).warnings()
    assert all(words in warning for words, warning in zip(said, warnings, strict=True))


def test_a_time_limit_ends_the_run_and_its_children():
    os.mkfifo("alive")
    reader = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    script = "exec 3>alive; sleep 600 & printf ! >&3; sleep 600"
    for seconds in (0.2, 2, 20, 120):  # On a busy machine, the child may not have started yet.
        assert make(["sh", "-c", script], timeout=seconds).word == "timeout"
        os.set_blocking(reader, True)
        if started := os.read(reader, 1):
            break
    with open(reader, "rb") as pipe:
        assert started + pipe.read() == b"!"  # The pipe ends only once both processes have.


def test_a_child_that_stays_behind_does_not_hold_a_run_up():
    os.mkfifo("gate")
    assert make(["sh", "-c", "cat gate & echo 5"]).values == {"score": (5, "")}
    Path("gate").write_text("")


def test_the_score_needs_no_room_on_disk_however_much_is_printed(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/nowhere")
    outcome = make(["sh", "-c", "ulimit -f 0; yes 1111 | head -c 5000000; echo 2"])
    assert outcome.values == {"score": (2, "")}
    assert outcome.last.output.startswith(b"1111\n")
    assert len(outcome.last.output) <= process.OUTPUT_TAIL_BYTES


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(process.shutil, "which", lambda name: f"C:\\bin\\{name}.CMD")
    monkeypatch.setattr(signal, "CTRL_BREAK_EVENT", 1, raising=False)
    monkeypatch.setattr(sys, "platform", "win32")


def test_on_windows_a_time_limit_ends_the_tree_and_the_group(windows, monkeypatch):
    calls = Mock()
    calls.Popen.return_value = Mock(pid=44, returncode=None)
    monkeypatch.setattr(process, "subprocess", calls)
    monkeypatch.setattr(process.os, "kill", calls.kill)
    monkeypatch.setattr(process, "_wait", lambda *_: None)
    assert Processes(1).run(process.find_program("npm"), ["npm", "test"], {}).code is None
    options = calls.Popen.call_args.kwargs
    assert (options["args"], options["creationflags"]) == (["C:\\bin\\npm.CMD", "test"], 0x200)
    assert calls.run.call_args.args == (["taskkill", "/F", "/T", "/PID", "44"],)
    assert calls.kill.call_args.args == (44, 1)


def test_on_windows_a_batch_file_gets_no_shell_syntax(windows):
    with pytest.raises(ValueError, match=r"npm\.cmd would read .*WWB_MY_FLAG"):
        make(["npm", "{my flag}"])


def test_on_windows_paths_keep_their_backslashes(windows):
    build = split_build(r'"C:\my tools\cc" -o {dir}\a')
    assert build == (r"C:\my tools\cc", "-o", r"{dir}\a")
    space = NamedSpace.of([NamedFactor("n", ("1", "a&b"))])
    assert Template(space, ("x", "{n}"), build).line((1,)) == r'"C:\my tools\cc" -o .\a && x "a&b"'


def test_a_level_never_becomes_the_name_of_a_shell_variable():
    space = NamedSpace.of([NamedFactor("n", ("16", "32"))])  # A shell reads $16 as $1, then 6.
    with pytest.raises(ValueError, match=r"Write \{n\} for the level"):
        Template(space, ("sh", "-c", "echo ${n}")).check("runs")
    assert Template(space, ("quote", "${n}")).line((0,)) == "quote '$16'"
