"""Help, completion and the notice about compiling."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from graphetl.cli import commands
from support import ok, run_python

MAIN = typer.main.get_command(commands.app)
COMMANDS = [[name] for name in MAIN.commands] + [["agl", name] for name in MAIN.commands["agl"].commands]


@pytest.mark.parametrize("words", [[], *COMMANDS], ids=" ".join)
def test_each_help_has_examples_that_the_parser_takes(words):
    examples = re.findall(r"^ +graphetl (.*?)(?: >.*)?$", ok(*words, "--help").partition("Examples:")[2], re.MULTILINE)
    assert examples
    for arguments in map(shlex.split, examples):
        assert arguments[: len(words)] == words
        command = MAIN
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("graphetl", arguments).args == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("graphetl v", ["validate", "verify"]),
        ("graphetl build --sch", ["--schema"]),
        ("graphetl build --samples l", ["live"]),
    ],
)
def test_bash_completes_commands_options_and_choices(typed, offered):
    script = """
        eval "$(graphetl --show-completion bash)"
        COMP_WORDS=($TYPED); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _graphetl_completion graphetl; echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path, "TYPED": typed}, capture_output=True)
    assert done.stdout.decode().split() == offered, done.stderr


@pytest.mark.large
@pytest.mark.parametrize("setup", ["", "import logging; logging.basicConfig()"])
def test_the_notice_about_compiling_comes_once_for_an_install(tmp_path, setup):
    def notices(call):
        program = f"{setup}\nimport numpy as np\nfrom graphetl.arrays.segments import *\n{call}(np.arange(2), np.zeros(1, int))"
        done = run_python("-c", program, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
        return done.stderr.count("compiling kernels")

    assert [notices("is_sorted_within"), notices("runs_of")] == [1, 0]
