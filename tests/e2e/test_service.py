"""What the daemon tells systemd and the journal."""

import os
import re
import signal
import time

import numpy as np
import pytest
from daemons import token_of, wait_until
from service import INTERPOSED, Manager, holding
from wire import decode, positive_definite

WATCHDOG_SECONDS = 0.1


@pytest.fixture
def manager():
    with Manager() as one:
        yield one


def test_notifications_follow_the_daemons_life(manager, start_daemon):
    daemon = start_daemon("[limits]\ndrain_timeout = 5m", env=manager.env)
    assert manager.next() == {"STATUS": "Warming up the devices"}
    assert manager.next() == {"READY": "1", "STATUS": "Serving on cpu"}

    for config, status in [
        ("[limits]\ndrain_timeout = 7m", "Serving on cpu"),
        ("[daemon]\ngpu_workers = 6\n[limits]\ndrain_timeout = 9m", "wait for a restart"),
        ("nonsense", "the last reload failed"),
    ]:
        daemon.write_config(config)
        sent_us = time.monotonic_ns() // 1000
        daemon.process.send_signal(signal.SIGHUP)
        reloading, ready = manager.next(), manager.next()
        assert reloading["RELOADING"] == ready["READY"] == "1"
        assert sent_us <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
        assert ready["STATUS"].endswith(status)

    daemon.process.terminate()
    stopping = manager.next()
    assert stopping["STOPPING"] == "1"
    assert 9 * 60e6 < int(stopping["EXTEND_TIMEOUT_USEC"]) < 10 * 60e6
    assert daemon.process.wait(60) == 0


def test_a_lost_device_is_told_and_ends_in_failure(manager, start_simulated):
    env = {**manager.env, "LADSIM_FAIL": "cudaLaunchKernel:1:700"}
    daemon = start_simulated(devices="cuda:0,cpu", env=env, exit_status=1)
    assert manager.until("READY")["STATUS"] == "Serving on cuda:0, cpu"
    daemon.arm_file.touch()
    with daemon.connect() as client:
        assert client.refusal(client.start("cholesky", np.eye(8), device="cuda:0")).code == "device_lost"
    assert "Lost a device" in manager.until("STOPPING")["STATUS"]
    assert daemon.process.wait(60) == 1


@pytest.fixture
def held(manager, start_daemon):
    """Starts a watched daemon, and a job that stays inside LAPACK until the returned function is called."""
    hold, clients = manager.folder / "hold", []

    def start(config):
        env = {**manager.env, **holding(hold)}
        daemon = start_daemon(config, env={**env, "WATCHDOG_USEC": str(int(WATCHDOG_SECONDS * 1e6))})
        assert manager.until("WATCHDOG") == {"WATCHDOG": "1"}
        hold.touch()
        client, a = daemon.connect("ada"), positive_definite(400)
        clients.append(client)
        job = client.start("cholesky", a)
        wait_until(lambda: client.call("status")["jobs"]["running"])

        def release():
            hold.unlink()
            assert np.allclose(decode(client.wait(job)["outputs"][0]), np.linalg.cholesky(a))

        return daemon, release

    yield start
    hold.unlink(missing_ok=True)
    for client in clients:
        client.socket.close()


def test_pings_stop_while_a_worker_is_stuck(manager, held):
    daemon, release = held("[limits]\nstuck_after = 200ms\nstuck_slowdown = 1")
    assert "a worker of cpu is stuck" in manager.until("STATUS")["STATUS"]
    assert "(cholesky, for ada)" in daemon.log
    with daemon.connect("bob") as bob:
        assert bob.compute("negative", np.ones(1)) == -1
    assert manager.is_silent_for(3 * WATCHDOG_SECONDS)
    release()
    assert manager.next()["STATUS"] == "Serving on cpu"
    assert manager.next() == {"WATCHDOG": "1"}


@pytest.mark.parametrize("config", ["", "[limits]\nstuck_after = 1ms\nstuck_slowdown = 1000000"])
def test_a_job_within_its_allowance_is_not_stuck(manager, held, config):
    _, release = held(config)
    for _ in range(manager.messages.qsize() + 12):
        assert manager.next() == {"WATCHDOG": "1"}
    release()


def test_a_core_would_hold_nothing(daemon):
    assert re.search(r"Max core file size +0 +0 ", (daemon.proc / "limits").read_text())
    assert int((daemon.proc / "coredump_filter").read_text(), 16) == 0


def restart_with_journal(daemon, stream):
    """Gives a function that reads the journal's entries."""
    daemon.process.terminate()
    daemon.process.wait(60)
    journal, stderr = daemon.folder / "journal", (daemon.folder / "log").stat()
    journal.touch()
    daemon.env |= {**INTERPOSED, "LAD_TEST_JOURNAL": str(journal)}
    daemon.env["JOURNAL_STREAM"] = stream.format(device=stderr.st_dev, inode=stderr.st_ino)
    daemon.launch()

    def entries():
        whole = journal.read_text().split("\n\n")[:-1]
        return [dict(line.split("=", 1) for line in entry.splitlines()) for entry in whole]

    return entries


def test_the_journal_gets_priorities_and_fields(start_daemon):
    daemon = start_daemon()
    entries = restart_with_journal(daemon, "{device}:{inode}")
    wait_until(lambda: {"MESSAGE": "ready", "PRIORITY": "6", "SYSLOG_IDENTIFIER": "linalgd"} in entries())
    assert any(entry.get("LINALGD_DEVICE") == "cpu" for entry in entries())

    with daemon.connect() as client:
        account = client.call("hello")["user"]
        client.socket.sendall(b"\xc1")
        assert not client.receive()
    cut = entries()[-1]
    assert (cut["PRIORITY"], cut["LINALGD_EVENT"]) == ("4", "connection_cut")
    assert (cut["LINALGD_USER"], cut["LINALGD_PEER"]) == (account, f"pid {os.getpid()}")

    daemon.write_config("[limits]\nred\x1b[31m = 1")
    daemon.process.send_signal(signal.SIGHUP)
    (failure,) = wait_until(lambda: [entry for entry in entries() if entry["PRIORITY"] == "3"])
    assert failure["LINALGD_EVENT"] == "reload"
    assert "unknown key 'red?[31m'" in failure["MESSAGE"]
    assert daemon.log == ""


def test_a_stderr_that_is_not_the_journal_gets_the_lines(start_daemon):
    daemon = start_daemon()
    entries = restart_with_journal(daemon, "{device}:{inode}0")
    wait_until(lambda: "linalgd: ready" in daemon.log)
    assert entries() == []


def test_refusals_are_logged_within_bounds_and_without_tokens(start_daemon):
    daemon = start_daemon("[user bob]\nconnections = 1")
    with daemon.connect("bob"), daemon.connect_as_stranger() as second:
        assert second.refused("hello", token=token_of("bob")).code == "quota_exceeded"
    assert "refused a login of bob from 127.0.0.1: user bob has 1 connections" in daemon.log

    strangers = [daemon.connect_as_stranger() for _ in range(40)]
    requests = [one.send("hello", token="token-of-nobody") for one in strangers]
    for one, request in zip(strangers, requests, strict=True):
        with one:
            assert one.refusal(request).code == "unauthenticated"
    with daemon.connect("ada") as ada:
        ada.socket.sendall(b"\xc1")
        assert not ada.receive()
    assert "cut a connection of ada from 127.0.0.1: not MessagePack" in daemon.log

    def accounted_for():
        counted = re.findall(r"(\d+) more logins were refused", daemon.log)
        return daemon.log.count("refused a login") + sum(map(int, counted))

    wait_until(lambda: accounted_for() == 41, "the count of what was left out")
    assert daemon.log.count("refused a login") <= 20
    assert "token-of" not in daemon.log


def test_a_stranger_who_stays_silent_is_logged(start_daemon):
    daemon = start_daemon("[limits]\nlogin_timeout = 50ms")
    with daemon.connect_as_stranger() as silent:
        assert not silent.receive()
    assert "cut a connection from 127.0.0.1: it did not log in within login_timeout" in daemon.log
