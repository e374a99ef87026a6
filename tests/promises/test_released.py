"""The flags, settings and environment variables of commands.txt and settings.ini are still accepted."""

import grp
import os
import re
import subprocess
from pathlib import Path
from string import Template

from certificates import tls_section
from daemons import BUILD, ROOT

HERE = Path(__file__).parent
SETTINGS = (HERE / "settings.ini").read_text()
COMMANDS = [line for line in (HERE / "commands.txt").read_text().splitlines() if line[:1].isdigit()]


def test_released_command_lines(start_tls, authority, host, programs, tmp_path):
    (tmp_path / "state").mkdir(mode=0o700)
    daemon = start_tls(f"{tls_section(host, authority)}[daemon]\nstate_directory = {tmp_path}/state")
    ada = authority.for_user("ada")
    words = {
        "unix": daemon.address,
        "tcp": f"tcp:127.0.0.1:{daemon.port}",
        "tls": daemon.tls_address,
        "ca": authority.path,
        "host_certificate": host.certificate,
        "host_key": host.key,
        "ada_certificate": ada.certificate,
        "ada_key": ada.key,
        "folder": daemon.folder,
        "group": grp.getgrgid(os.getgid()).gr_name,
    }
    (tmp_path / "settings.ini").write_text(Template(SETTINGS.partition("\n")[2]).substitute(words))
    (tmp_path / "a.csv").write_text("4,2\n2,10\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith("LINALGD_")}
    env |= {
        **words,
        "LINALGD_ADDRESS": daemon.address,
        "PATH": f"{programs}:{BUILD}/tests/blas:{env['PATH']}",
    }
    broken = []
    for line in COMMANDS:
        status, command = line.split(" ", 1)
        done = subprocess.run(command, shell=True, env=env, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode != int(status):
            broken.append(f"{line}\n  gave {done.returncode}: {done.stderr}")
    assert not broken, "\n".join(broken)


def found_in(path, pattern):
    found = set(re.findall(pattern, (ROOT / path).read_text(), re.MULTILINE))
    assert found, f"{path} has nothing like {pattern}"
    return found


def words_after(program):
    return {word for line in COMMANDS for word in re.split(r"[ =]", line) if f"{program} " in line}


def test_every_setting_is_listed():
    sections = re.findall(r"^\[(\w+)(.*?)(?=^\[|\Z)", SETTINGS, re.MULTILINE | re.DOTALL)
    listed = {(name, key) for name, text in sections for key in re.findall(r"^(\w+) =", text, re.MULTILINE)}
    assert found_in("daemon/base/settings/settings.c", r'\{"(\w+)", "(\w+)", lad_parse') == listed


def test_every_flag_and_command_is_listed():
    flags = found_in("daemon/main.c", r'\{"([\w-]+)", \w+_argument')
    assert {f"--{flag}" for flag in flags} - words_after("linalgd") == set()
    flags = found_in("client/cli/commands.c", r'FLAG\("([\w-]+)"')
    commands = found_in("client/cli/commands.c", r'^    \{"([\w-]+)", ')
    assert ({f"--{flag}" for flag in flags} | commands) - words_after("linalg") == set()


def test_every_variable_is_listed():
    # The daemon's own folder is left out: such names in it are fields of the journal.
    sources = [
        path for folder in ("backends", "client", "protocol") for path in (ROOT / folder).rglob("*.[ch]")
    ]
    read = {name for path in sources for name in re.findall(r'"(LINALGD_[A-Z_]+)"', path.read_text())}
    assert "LINALGD_ADDRESS" in read
    assert read - set(re.findall(r"(\w+)=", "\n".join(COMMANDS))) == set()
