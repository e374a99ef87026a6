"""The manual's C compiles without a warning, and gives the right answers."""

import re
import subprocess
from pathlib import Path

import pytest
from daemons import BUILD, ROOT, token_of
from pages import BLOCKS, blocks, replaced

CC = ["cc", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/protocol/include", "-xc", "-"]


@pytest.fixture
def run(daemon, tmp_path):
    def build_and_run(source):
        library = [f"-I{ROOT}/client/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-llinalgd"]
        command = [*CC, "-std=c99", "-pedantic", *library, "-o", tmp_path / "example"]
        subprocess.run(command, input=source, text=True, check=True)
        env = {"LINALGD_ADDRESS": daemon.address, "TOKEN": token_of("ada")}
        return subprocess.check_output(tmp_path / "example", env=env, text=True, timeout=60)

    return build_and_run


def test_the_first_program(run):
    assert run(*blocks("c-library#the-c-library", "c")) == "x = 1, 2\n"


def test_the_fragments(run, daemon):
    source = (Path(__file__).parent / "snippets.c.in").read_text()
    _program, *fragments = [one for one in BLOCKS if one.language == "c" and "c-library#" in one.place]
    for fragment in fragments:
        source = replaced(source, f"@{fragment.place.partition('#')[2]}@", fragment.text)
    printed = run(replaced(source, "localhost:9800", f"127.0.0.1:{daemon.port}"))
    assert re.fullmatch(r"ada\ncpu, \d+ us\nused 1\nused 2\nused 3\nused 4\nused 5\ncpu\n", printed)


def test_the_new_op_compiles():
    either = "pkg-config --silence-errors --cflags msgpack-c || pkg-config --cflags msgpack"
    flags = subprocess.check_output(either, shell=True, text=True).split()
    (source,) = blocks("architecture#adding-an-op", "c")
    subprocess.run([*CC, "-fsyntax-only", f"-I{ROOT}", *flags], input=source, text=True, check=True)
