"""The flags, settings and environment variables of commands.txt and settings.ini are still accepted."""

import grp
import os
import subprocess
from pathlib import Path
from string import Template

from certificates import tls_section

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
    env |= {**words, "LINALGD_ADDRESS": daemon.address, "PATH": f"{programs}:{env['PATH']}"}
    broken = []
    for line in COMMANDS:
        status, command = line.split(" ", 1)
        done = subprocess.run(command, shell=True, env=env, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode != int(status):
            broken.append(f"{line}\n  gave {done.returncode}: {done.stderr}")
    assert not broken, "\n".join(broken)
