"""Kept tensors, status and tokens."""

import json
import re
import shlex

import numpy as np
from cli_checks import assert_close, assert_same


def kept(linalg):
    return {entry["name"]: entry for entry in json.loads(linalg.ok("ls --json"))["tensors"]}


def test_put_get_ls_rm(connected):
    array = np.arange(600, dtype="i2").reshape(20, 30)
    connected.save(a=np.asfortranarray(array))
    connected.write("s.mtx", "%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2\n")
    connected.ok("put a.npy @dense")
    connected.ok("put s.mtx @sparse")
    assert_same(connected.result("get @dense"), array)
    assert connected.ok("get @sparse") == "0 1\n"
    assert re.search(r"^@dense +ready +i16 +\[20, 30\] +1\.2K +no +host$", connected.ok("ls"), re.MULTILINE)
    connected.ok("rm @dense @sparse @never")
    assert not {"@dense", "@sparse"} & set(kept(connected))
    for command in ["get @dense", "inv @dense"]:
        assert re.match("linalg: not_found: .*@dense", connected.fails(1, command))


def test_a_kept_tensor_is_cast_in_the_daemon_and_stays_as_it_was(connected):
    a, b = np.array([[4, 2], [2, 5]]), np.array([1j, 2])
    connected.save(a=a, b=b)
    connected.ok("put a.npy @A")
    assert connected.ok("cholesky @A --upper -o @U") == ""
    assert_close(connected.result("cholesky-solve @U b.npy --upper"), np.linalg.solve(a, b))
    assert [kept(connected)[name]["dtype"] for name in ["@A", "@U"]] == ["i64", "f64"]


def test_restore_after_a_failed_job(connected):
    connected.write("good.txt", "4\n")
    connected.write("bad.txt", "-4\n")
    connected.ok("cholesky good.txt -o @L")
    connected.fails(1, "cholesky bad.txt -o @L")
    assert kept(connected)["@L"]["state"] == "failed"
    assert "not_positive_definite" in connected.fails(1, "get @L")
    connected.ok("restore @L")
    assert connected.ok("get @L") == "2\n"


def test_save(connected, start_daemon, tmp_path):
    connected.ok("eye --shape 1,1 -o @I")
    assert re.search("unavailable: .*state_directory", connected.fails(1, "save @I"))
    connected.ok("rm @I")
    assert "starts with @" in connected.fails(2, "save I")
    daemon = start_daemon(f"[daemon]\nstate_directory = {tmp_path}/state")
    connected.address = daemon.address
    connected.ok("eye --shape 1,1 -o @I")
    assert connected.ok("save @I") == ""
    daemon.process.terminate()
    daemon.process.wait()
    daemon.start()
    assert re.search(r"^@I +ready +f64 +\[1, 1\] +8B +yes +disk$", connected.ok("ls"), re.MULTILINE)
    assert re.search(r" 4\.0K +256\.0G +0B$", connected.ok("status"), re.MULTILINE)
    assert connected.ok("get @I") == "1\n"


def test_names_cannot_send_escapes_to_the_terminal(connected):
    name = '@é"\\\x1b[2J\n\u009b\u202e'
    connected.ok(f"eye --shape 1,1 -o {shlex.quote(name)}")
    assert r'@é"\x5c\x1b[2J\x0a\xc2\x9b\xe2\x80\xae ' in connected.on_terminal("ls")
    assert connected.ok("ls --json").strip().isprintable() and name in kept(connected)
    connected.ok(f"rm {shlex.quote(name)}")


def test_status(connected):
    before = json.loads(connected.ok("status --json"))
    connected.ok("eye --shape 1,1")
    done = json.loads(connected.ok("status --json"))["jobs"]["done"]
    assert done == before["jobs"]["done"] + 1
    text = connected.ok("status")
    assert f"at {connected.address}\n" in text and f"0 queued, 0 running, {done} done" in text
    assert re.search(r"^cpu +0 +0 +\d+ +[\d.]+s ", text, re.MULTILINE)
    assert re.search(rf"^{before['users'][0]['name']} +\d+ +0 +0 +{done} ", text, re.MULTILINE)
    assert "-" not in text.split()


def test_a_new_token_opens_a_tcp_connection(linalg, start_daemon):
    printed = linalg.ok("token grace")
    daemon = start_daemon(printed[printed.index("[user") :])
    command = f"--address tcp:127.0.0.1:{daemon.port} status --json"
    assert re.search("unauthenticated: .*\n.*LINALGD_TOKEN", linalg.fails(1, command))
    linalg.token = "wrong"
    assert "unauthenticated" in linalg.fails(1, command)
    linalg.token = re.search("LINALGD_TOKEN=(.*)", printed)[1]
    assert "grace" in [user["name"] for user in json.loads(linalg.ok(command))["users"]]


def test_a_tensor_larger_than_a_message_goes_in_pieces(linalg, start_daemon):
    linalg.address = start_daemon("[limits]\nmax_message = 1M").address
    a = np.arange(360000.0).reshape(600, 600)
    linalg.save(a=a)
    linalg.ok("put a.npy @a")
    np.testing.assert_array_equal(linalg.result("get @a"), a)
    np.testing.assert_array_equal(linalg.result("add a.npy @a"), 2 * a)
    np.testing.assert_array_equal(linalg.result("eye --shape 600,600"), np.eye(600))
    linalg.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n600 600 1\n1 1 2\n")
    assert linalg.ok("sum a.mtx") == "2\n"
