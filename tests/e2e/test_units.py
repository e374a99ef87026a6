"""The systemd units, as files. Nothing here starts one."""

import configparser
import os
import re
import subprocess

import pytest
from daemons import BUILD, ROOT

UNITS = ROOT / "systemd"
SERVICE = UNITS / "system/linalgd.service"


def analyze(*arguments, **env):
    command = ["systemd-analyze", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env}, check=False)


def read(path):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.optionxform = str
    parser.read_string(path.read_text())
    return parser


def verify(scope, folder, addition=""):
    """Gives the complaints about copies that name the built program, as no installed one may be assumed."""
    for unit in (UNITS / scope).iterdir():
        text = unit.read_text().replace("=linalgd --", f"={BUILD}/bin/linalgd --")
        (folder / unit.name).write_text(text + addition)
    done = analyze(f"--{scope}", "verify", "--man=no", *folder.iterdir(), XDG_RUNTIME_DIR=str(folder))
    # The machine's own units are loaded too, and may have faults of their own.
    ours = [line for line in (done.stdout + done.stderr).splitlines() if "linalgd" in line]
    assert done.returncode == 0 or ours, done.stderr
    return ours


@pytest.mark.parametrize("scope", ["system", "user"])
def test_verify_is_clean(scope, tmp_path):
    assert verify(scope, tmp_path) == []


def test_verify_would_notice_a_typo(tmp_path):
    assert any("Descriptoin" in line for line in verify("system", tmp_path, "[Unit]\nDescriptoin=x\n"))


def test_the_service_is_hardened():
    report = analyze("security", "--offline=true", SERVICE)
    exposure = re.search(r"Overall exposure level for linalgd.service: ([\d.]+)", report.stdout)
    assert exposure, report.stderr
    assert float(exposure[1]) <= 2.5, report.stdout


def test_the_hardening_hides_neither_gpus_nor_accounts():
    unit = read(SERVICE)
    assert not {"PrivateDevices", "ProcSubset", "PrivateUsers", "MemoryDenyWriteExecute"} & set(
        unit["Service"]
    )
    assert unit["Service"]["DeviceAllow"] == "char-nvidia* rw"
    for relation in ("Wants", "After"):
        assert "linalgd-nvidia.service" in unit["Unit"][relation].split()


def test_the_service_starts_after_the_fabric_manager_and_does_not_need_one():
    unit = read(SERVICE)["Unit"]
    assert "nvidia-fabricmanager.service" in unit["After"].split()
    assert "fabricmanager" not in unit["Requires"]


def test_the_units_agree_with_the_configuration_and_the_clients():
    settings = read(ROOT / "config/linalgd.ini")["daemon"]
    address = "unix:" + read(UNITS / "system/linalgd.socket")["Socket"]["ListenStream"]
    assert settings["listen"] == address
    assert settings["state_directory"] == "/var/lib/" + read(SERVICE)["Service"]["StateDirectory"]
    assert f'LAD_SYSTEM_ADDRESS "{address}"' in (ROOT / "protocol/address.h").read_text()
