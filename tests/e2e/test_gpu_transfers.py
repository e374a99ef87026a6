"""How bytes reach a GPU and leave it, counted on the simulated CUDA."""

import contextlib
import fcntl
import itertools
import mmap
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
from daemons import BUILD, ROOT, token_of, wait_until
from test_gpu_priorities import LONG
from test_shared_memory import make_memfd, place, shared
from wire import Refused, decode, header

MIB = 2**20
GPU = "cuda:0"
ORDER = 1200
MATRIX_BYTES = 8 * ORDER**2
PROGRAMS = {
    "c": [BUILD / "tests/e2e/product"],
    "python": [sys.executable, "-B", ROOT / "tests/e2e/product.py"],
}
X = np.arange(MIB, dtype="f8").reshape(-1, 512)  # 8 MiB
COLUMN = np.ones((512, 1))


def watch(daemon):
    """Gives a function for how far a counter has moved since now."""
    before = daemon.counters()
    return lambda name: daemon.counters().get(name, 0) - before.get(name, 0)


def registered(daemon):
    return daemon.counters()["live_registered_bytes"]


def used_on_gpu(daemon):
    return daemon.status()["devices"][0]["memory_used"]


def until_nothing_is_staged(daemon, job):
    """Pages are registered in the background after their first use. Gives the bytes that go directly then."""
    for _ in range(50):
        moved = watch(daemon)
        job()
        if moved("bytes_staged") < MIB // 16:  # small operands always are
            return moved("bytes_direct")
    raise AssertionError(f"{moved('bytes_staged')} bytes are still staged")


class Relay:
    """Passes one connection on to the daemon, and stops each way after so many bytes until `go` is set."""

    def __init__(self, daemon, up_bytes, down_bytes):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp:127.0.0.1:{self.server.getsockname()[1]}"
        self.stopped = {way: threading.Event() for way in ("up", "down")}
        self.go = {way: threading.Event() for way in ("up", "down")}
        threading.Thread(target=self.serve, args=(daemon.port, up_bytes, down_bytes), daemon=True).start()

    def serve(self, port, up_bytes, down_bytes):
        with (
            self.server,
            self.server.accept()[0] as near,
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            threading.Thread(target=self.carry, args=(far, near, "down", down_bytes), daemon=True).start()
            self.carry(near, far, "up", up_bytes)
            with contextlib.suppress(OSError):
                far.shutdown(socket.SHUT_RDWR)

    def carry(self, source, target, way, left):
        with contextlib.suppress(OSError):
            while data := source.recv(left if 0 < left < MIB else MIB):
                target.sendall(data)
                left -= len(data)
                if left == 0:
                    self.stopped[way].set()
                    self.go[way].wait(60)


@contextlib.contextmanager
def multiplier(language, address, memory="plain", order=ORDER):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "client/python"), "LINALGD_TOKEN": token_of("ada")}
    command = [*PROGRAMS[language], address, str(order), memory]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=env
    ) as program:
        try:
            yield program
        except BaseException:
            program.kill()
            raise
    assert program.returncode == 0


def multiply(program):
    program.stdin.write(b"\n")
    assert program.stdout.readline()


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_product_over_tcp_overlaps_with_the_wire_and_is_not_staged(start_simulated, language):
    daemon = start_simulated("[limits]\nmax_message = 2M", devices=GPU)
    moved, relay = watch(daemon), Relay(daemon, 2 * MATRIX_BYTES - MIB, MIB)
    with multiplier(language, relay.address) as program:
        program.stdin.write(b"\n")
        assert relay.stopped["up"].wait(60)
        wait_until(
            lambda: moved("bytes_arrived") >= 2 * MATRIX_BYTES - 4 * MIB, "the pieces that have come", 20
        )
        relay.go["up"].set()
        assert relay.stopped["down"].wait(60)
        assert moved("bytes_downloaded") <= 4 * 2 * MIB < MATRIX_BYTES
        relay.go["down"].set()
        assert program.stdout.readline()
        assert moved("bytes_uploaded") == 2 * MATRIX_BYTES
        assert moved("bytes_downloaded") == MATRIX_BYTES
        assert until_nothing_is_staged(daemon, lambda: multiply(program)) == 3 * MATRIX_BYTES


@pytest.mark.parametrize("language", PROGRAMS)
def test_shared_memory_is_not_staged_and_is_let_go_when_its_client_dies(start_simulated, language):
    daemon = start_simulated(devices=GPU)
    with contextlib.suppress(InterruptedError), multiplier(language, daemon.address, "shared") as program:
        assert until_nothing_is_staged(daemon, lambda: multiply(program)) == 3 * MATRIX_BYTES
        program.stdin.write(b"\n")
        raise InterruptedError
    wait_until(lambda: registered(daemon) == 0 and "memfd:linalgd" not in (daemon.proc / "maps").read_text())


def attach(client, fd, **args):
    memory = mmap.mmap(fd, 0)
    socket.send_fds(client.socket, [client.frame("attach", region="r", **args)], [fd])
    return memory, client.last_id


def multiply_in_place(client, memory, device=GPU):
    memory[0] += 1
    client.run("matmul", shared(memory, 0), 2 * np.eye(4), into=[place(memory, 1)], device=device)
    assert (memory[1] == 2 * memory[0]).all()


def pinned_pair(client, size=4 * MIB):
    fd = make_memfd(size)
    region, request = attach(client, fd, pin=True)
    client.wait(request)
    os.close(fd)
    return region, np.frombuffer(region).reshape(2, -1, 4)


def test_a_pinned_region_serves_every_gpu_and_can_get_no_holes(start_simulated):
    daemon = start_simulated()
    with daemon.connect() as client:
        region, memory = pinned_pair(client, 40 * MIB)  # more than one registration
        multiply_in_place(client, memory)
        wait_until(lambda: registered(daemon) == memory.nbytes)
        moved = watch(daemon)
        multiply_in_place(client, memory, "cuda:1")
        assert moved("bytes_direct") == memory.nbytes
        with pytest.raises(PermissionError):
            region.madvise(mmap.MADV_REMOVE)
        job = client.start("matmul", shared(memory, 0), np.eye(4), into=[place(memory, 1)], device=GPU)
        client.call("detach", region="r")
        client.wait(job)
        assert (memory[1] == memory[0]).all()
        wait_until(lambda: registered(daemon) == 0)


def test_a_region_that_may_get_holes_is_never_registered(start_simulated):
    daemon = start_simulated(devices=GPU)
    with daemon.connect() as client:
        fd = make_memfd(4 * MIB, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        assert "F_SEAL_SEAL" in client.refusal(attach(client, fd, pin=True)[1]).message
        region, request = attach(client, fd)
        client.wait(request)
        os.close(fd)
        multiply_in_place(client, np.frombuffer(region).reshape(2, -1, 4))
        # Once this later one is registered, the region has had its turn.
        client.run("matmul", X, COLUMN)
        wait_until(lambda: registered(daemon) >= X.nbytes)
        region.madvise(mmap.MADV_REMOVE)
        moved = watch(daemon)
        multiply_in_place(client, np.frombuffer(region).reshape(2, -1, 4))
        assert moved("bytes_direct") == 0


@pytest.mark.parametrize(
    "limit, env", [("registered_memory = 33M", {}), ("", {"LADSIM_REGISTRABLE": str(33 * MIB)})]
)
def test_what_is_past_the_bound_or_refused_is_staged(start_simulated, limit, env):
    daemon = start_simulated(f"[limits]\n{limit}", devices=GPU, env=env)
    with daemon.connect() as client:
        _, memory = pinned_pair(client, 40 * MIB)
        multiply_in_place(client, memory)
        wait_until(lambda: registered(daemon) > 0)
        moved = watch(daemon)
        multiply_in_place(client, memory)
        assert moved("bytes_direct") == registered(daemon) == 32 * MIB
        assert 8 * MIB <= moved("bytes_staged") < 9 * MIB


@pytest.mark.parametrize("fault", ["", "cudaHostUnregister:1:3"])
def test_an_idle_daemon_gives_registered_memory_back(start_simulated, fault):
    daemon = start_simulated("[limits]\nidle_release = 300ms", devices=GPU, env={"LADSIM_FAIL": fault})
    daemon.arm_file.touch()
    with daemon.connect() as client:
        until_nothing_is_staged(daemon, lambda: client.run("matmul", X, COLUMN))
        wait_until(lambda: registered(daemon) == daemon.status()["memory"]["cached"] == 0, "the release", 20)
    assert daemon.counters()["failures_injected"] == bool(fault)


def test_a_job_on_registered_memory_waits_once_and_registers_nothing(start_simulated):
    daemon = start_simulated(devices=GPU)
    with daemon.connect() as client:
        _, memory = pinned_pair(client, 12 * MIB)  # longer than the ring
        until_nothing_is_staged(daemon, lambda: multiply_in_place(client, memory))

        def waits_once():
            moved = watch(daemon)
            multiply_in_place(client, memory)
            assert moved("cudaHostRegister") == moved("pageable_copies") == 0
            return moved("synchronizations") == 1

        assert any(waits_once() for _ in range(5))  # a sweep in the background can add a wait


def test_a_gpu_that_is_lost_during_a_direct_copy_is_named(start_simulated):
    daemon = start_simulated(devices=GPU, env={"LADSIM_FAIL": "cudaMemcpyAsync:3:700"}, exit_status=1)
    with daemon.connect() as client:
        _, memory = pinned_pair(client)
        multiply_in_place(client, memory)
        wait_until(lambda: registered(daemon) > 0)
        daemon.arm_file.touch()
        job = client.start("matmul", shared(memory, 0), np.eye(4), into=[place(memory, 1)])
        assert client.refusal(job).code == "device_lost"
    assert daemon.process.wait(60) == 1


def begin_upload(client, **args):
    """A job that waits for X, of which the first half is sent."""
    client.call("put", name="x", tensor=header(X))
    job = client.start("matmul", "x", COLUMN, **args)
    client.call("write", name="x", offset=0, data=X[: len(X) // 2].tobytes())
    return job


def end_upload(client, job):
    client.call("write", name="x", offset=X.nbytes // 2, data=X[len(X) // 2 :].tobytes())
    assert (decode(client.wait(job)["outputs"][0]) == X @ COLUMN).all()
    assert (client.get("x") == X).all()


def test_an_input_that_is_complete_goes_on_to_the_gpu_while_the_next_arrives(start_simulated):
    daemon = start_simulated(devices=GPU)
    wide = np.ones((2560, len(X)))  # more than one step takes
    with daemon.connect() as client:
        moved, send_wide, send_x = watch(daemon), client.promise("wide", wide), client.promise("x", X)
        job = client.start("matmul", "wide", "x")
        send_wide()
        wait_until(lambda: moved("bytes_arrived") == wide.nbytes, "the first input", 20)
        send_x()
        assert (decode(client.wait(job)["outputs"][0]) == X.sum(0)).all()


def test_a_job_for_the_cpu_sends_nothing_to_a_gpu(start_simulated):
    daemon = start_simulated()
    moved = watch(daemon)
    with daemon.connect() as client:
        end_upload(client, begin_upload(client, device="cpu"))
    assert moved("bytes_uploaded") == 0


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_a_tensor_that_went_to_one_gpu_in_part_is_whole_everywhere(start_simulated, device):
    daemon = start_simulated()
    with daemon.connect() as client:
        moved, job = watch(daemon), begin_upload(client, device=GPU)
        wait_until(lambda: moved("bytes_arrived") == X.nbytes // 2)
        client.call("cancel", id=job)
        end_upload(client, client.start("matmul", "x", COLUMN, device=device))
        assert (client.compute("matmul", "x", COLUMN, device=GPU) == X @ COLUMN).all()


def test_a_cut_link_leaves_nothing_on_the_gpu(start_simulated):
    daemon = start_simulated(devices=GPU)
    with daemon.connect("ada") as client:
        begin_upload(client)
        wait_until(lambda: used_on_gpu(daemon) == X.nbytes)
    wait_until(lambda: used_on_gpu(daemon) == daemon.memory_of("ada") == 0)


def test_a_slow_upload_gives_way_to_a_job_that_needs_the_memory(start_simulated):
    daemon = start_simulated("[limits]\ndevice_memory = 33M", devices=GPU)
    with daemon.connect("ada") as slow, daemon.connect("bob") as other:
        job = begin_upload(slow)
        wait_until(lambda: used_on_gpu(daemon) == X.nbytes)
        other.run("matmul", np.ones((2048, 1)), np.ones((1, 1920)), keep=["30 MiB"])
        end_upload(slow, job)


def test_a_full_gpu_gets_no_pieces_ahead_of_their_job(start_simulated):
    daemon = start_simulated("[limits]\ndevice_memory = 12M", devices=GPU)
    with daemon.connect() as client:
        moved, job = watch(daemon), begin_upload(client)
        client.run("eye", options={"shape": [2, 2]})
        assert moved("bytes_uploaded") == 0
        end_upload(client, job)


@pytest.mark.parametrize(
    "call", ["cudaMallocFromPoolAsync:1:2", "cudaMemcpyAsync:2:3", "cudaEventRecord:1:3"]
)
def test_an_error_while_pieces_go_up_costs_only_time(start_simulated, call):
    daemon = start_simulated(devices=GPU, env={"LADSIM_FAIL": call})
    daemon.arm_file.touch()
    with daemon.connect() as client:
        job = begin_upload(client)
        wait_until(lambda: daemon.counters()["failures_injected"] == 1)
        end_upload(client, job)


def test_any_call_may_fail_between_the_first_piece_up_and_the_last_piece_down(start_simulated, tmp_path):
    link = tmp_path / "fail"
    daemon = start_simulated(devices=GPU, env={"LADSIM_FAIL_LINK": str(link)})
    with daemon.connect("ada") as client:
        for nth in itertools.count(1):
            moved = watch(daemon)
            link.symlink_to(f"*:{nth}:{2 + nth % 2}")
            job = begin_upload(client)
            wait_until(lambda: moved("bytes_arrived") >= X.nbytes // 2 or moved("failures_injected"))  # noqa: B023
            try:
                end_upload(client, job)
            except Refused as refusal:
                assert moved("failures_injected") and (
                    "CUDA error" in refusal.message or "cuBLAS" in refusal.message
                )
            if not moved("failures_injected"):
                break
        link.symlink_to("*:0:2")
        assert nth > 20
    wait_until(lambda: used_on_gpu(daemon) == daemon.memory_of("ada") == 0)


def test_a_get_needs_no_kernel_and_no_room_on_the_gpu(start_simulated):
    daemon = start_simulated("[limits]\ndevice_memory = 9M", devices=GPU)
    with daemon.connect() as client:
        client.call("put", name="x", tensor=X)
        client.run("matmul", "x", COLUMN)
        moved = watch(daemon)
        assert (client.get("x") == X).all()
        assert client.call("get", name="x", offset=13, size=MIB)["data"] == X.tobytes()[13 : 13 + MIB]
    assert moved("bytes_downloaded") == X.nbytes + MIB + 8
    assert moved("launches") == moved("cudaMallocFromPoolAsync") == 0


def test_an_error_after_a_results_first_piece_fails_only_its_own(start_simulated):
    daemon = start_simulated(devices=GPU, env={"LADSIM_FAIL": "cudaMemcpyAsync:2:3"})
    row = np.arange(600.0).reshape(1, -1)
    expected, size = (X[:, :1] @ row).tobytes(), 4 * MIB
    with daemon.connect() as client:
        name = client.run("matmul", X[:, :1].copy(), row, spill=0)["outputs"][0]["spilled"]
        assert client.call("get", name=name, offset=0, size=size)["data"] == expected[:size]
        daemon.arm_file.touch()
        refusal = client.refused("get", name=name, offset=size)
        assert refusal.code == "internal" and "copying from the GPU" in refusal.message
        assert client.call("get", name=name, offset=size)["data"] == expected[size:]


@pytest.mark.parametrize(
    "env, peer, with_access",
    [
        ({}, 1, 1),
        ({"LADSIM_PEERS": "0"}, 1, 0),
        ({"LADSIM_WRONG": "cudaMemcpyPeerAsync"}, 0, 0),
        ({"LADSIM_FAIL": "cudaMemcpyPeerAsync:2:3", "LADSIM_ARM_FILE": ""}, 0, 0),
    ],
    ids=["linked", "not linked", "corrupting", "failing"],
)
def test_a_tensor_goes_from_gpu_to_gpu_unless_that_does_not_work(start_simulated, env, peer, with_access):
    daemon = start_simulated(env=env)
    with daemon.connect() as client:
        client.run("matmul", X, np.eye(512), keep=["x"], device=GPU)
        moved = watch(daemon)
        assert (client.compute("matmul", "x", COLUMN, device="cuda:1") == X @ COLUMN).all()
    # Whole copies, without the trial and the small operands.
    copies = [
        moved(f"bytes_{name}") // X.nbytes for name in ("peer", "peer_access", "downloaded", "uploaded")
    ]
    assert copies == [peer, with_access, 1 - peer, 1 - peer]


def test_a_copy_between_gpus_goes_in_pieces_that_others_can_pass(start_simulated):
    daemon = start_simulated()
    rows = np.arange(2100.0).reshape(-1, 1)
    with daemon.connect() as client:
        client.run("matmul", rows, COLUMN.T.copy(), keep=["x"], device=GPU)
        moved = watch(daemon)
        assert (client.compute("matmul", "x", COLUMN, device="cuda:1") == 512 * rows).all()
    assert moved("cudaMemcpyPeerAsync") == 1 + 2  # the trial, and a little over 8 MiB


@contextlib.contextmanager
def detached_beside_a_long_job(start_simulated, hold_file, limits=""):
    """A region of 4 MiB that was registered is detached while another user's kernel runs."""
    daemon = start_simulated(f"[limits]\n{limits}", devices=GPU, env={"LADSIM_HOLD_FILE": str(hold_file)})
    with daemon.connect("ada") as ada, daemon.connect() as bob:
        _, memory = pinned_pair(bob)
        multiply_in_place(bob, memory)
        wait_until(lambda: registered(daemon) == memory.nbytes)
        hold_file.write_text("only streams of the least priority")
        try:
            long_job = ada.send("run", **LONG)
            wait_until(lambda: daemon.counters()["streams_held"] == 1)
            bob.call("detach", region="r")
            yield daemon, bob
        finally:
            hold_file.unlink()
        ada.wait(long_job)
        wait_until(lambda: "memfd:" not in (daemon.proc / "maps").read_text(), "the region's release", 10)


def test_nothing_is_unregistered_while_a_long_kernel_runs(start_simulated, tmp_path):
    with detached_beside_a_long_job(start_simulated, tmp_path / "hold") as (daemon, bob):
        # Once this is registered, a sweep has passed over the region.
        bob.run("matmul", X, COLUMN)
        wait_until(lambda: registered(daemon) >= X.nbytes)
        assert "cudaHostUnregister" not in daemon.counters()


def test_memory_that_is_needed_is_unregistered_beside_a_long_kernel(start_simulated, tmp_path):
    limits = "host_memory = 64M\nuser_memory = 64M"
    with detached_beside_a_long_job(start_simulated, tmp_path / "hold", limits) as (daemon, bob):
        bob.run("matmul", X[:256], COLUMN)
        wait_until(lambda: registered(daemon) >= 5 * MIB)
        memory = daemon.status()["memory"]
        bob.call("put", name="x", tensor=header(np.empty((memory["limit"] - memory["used"]) // 8 - MIB // 4)))
        wait_until(lambda: "memfd:" not in (daemon.proc / "maps").read_text(), "the region's release", 10)


def test_an_idle_daemon_gives_a_jobs_scratch_back(start_simulated):
    daemon = start_simulated("[limits]\nidle_release = 100ms", devices=GPU)
    with daemon.connect() as client:
        client.run("matmul", X, COLUMN)  # X is copied into scratch
        wait_until(lambda: daemon.counters()["pool_bytes"] < X.nbytes, "the release", 10)
