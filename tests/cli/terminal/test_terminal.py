"""The program among shells and terminals: versions, completion, colour and closed pipes."""

import os
import pty
import shutil
import signal
import subprocess
import zlib

import numpy as np
import pytest
import soundfile


@pytest.fixture
def song(tmp_path):
    soundfile.write(tmp_path / "song.wav", np.linspace(0, 0.5, 800), 8000)
    return tmp_path / "song.wav"


def test_version_names_the_libraries(shardwave):
    versions = shardwave.json("--version")
    first, *rest = shardwave("--version").stdout.splitlines()
    assert first == f"shardwave {versions['version']}"
    assert dict(line.split(maxsplit=1) for line in rest) == {
        "SIMD": versions["simd"],
        **versions["libraries"],
    }
    assert {"libsndfile", "HDF5", "oneTBB"} <= set(versions["libraries"])
    assert versions["libraries"]["zlib"][0] == zlib.ZLIB_RUNTIME_VERSION[0]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ver", "verify"), ("verify x --de", "--deep"), ("prepare --exc", "--exclude"), ("verify x", "")],
)
def test_bash_completes_commands_and_options(shardwave, typed, offered):
    script = f"""eval "$("$0" completion bash)"; COMP_WORDS=("$0" {typed}); COMP_CWORD={len(typed.split())}
        _shardwave "$0"; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script, shardwave.path], text=True).strip() == offered


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_completes_options(shardwave, tmp_path):
    script = """eval "$($1 completion zsh)"; compadd() { print -l -- $@ }
        words=($1 verify --); CURRENT=3; PREFIX=--; $_comps[shardwave]"""
    script = "autoload -Uz compinit; compinit -u -D; " + script
    assert (
        "--deep" in subprocess.check_output(["zsh", "-fc", script, "zsh", shardwave.path], text=True).split()
    )


@pytest.mark.parametrize(
    ("variables", "has_colour"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_only_where_it_is_wanted(shardwave, song, variables, has_colour):
    screen, terminal = pty.openpty()
    environment = (
        {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | variables
    )
    subprocess.run([shardwave.path, "verify", song], stdout=terminal, env=environment, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"no faults" in shown
    assert (b"\x1b[" in shown) == has_colour
    assert "\x1b" not in shardwave("verify", song, env=variables).stdout


@pytest.mark.parametrize("restore_signals", [True, False])
def test_a_closed_pipe_ends_it_quietly(shardwave, song, restore_signals):
    reader, writer = os.pipe()
    os.close(reader)
    command = [shardwave.path, "inspect", song]
    result = subprocess.run(
        command, stdout=writer, stderr=subprocess.PIPE, restore_signals=restore_signals, check=False
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("command", [["verify"], ["report"], ["inspect", "--stats"]])
def test_a_result_never_replaces_another_kind_of_file(shardwave, song, command):
    before = song.read_bytes()
    assert "is or lies in the source" in shardwave.error(*command, song, "-o", song, status=2)
    assert song.read_bytes() == before
    assert "folder does not exist" in shardwave.error(
        *command, song, "-o", song.parent / "no" / "file", status=2
    )
