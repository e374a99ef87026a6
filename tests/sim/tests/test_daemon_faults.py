"""Each CUDA call fails in turn, under the daemon. LINALGD_EVERY_FAULT=1 leaves none of a job's out.

A daemon that leaks anything of CUDA's ends with a status of its own, which fails the test."""

import itertools
import os
import re

import numpy as np
import pytest
from daemons import SIMULATED_MODULE, Daemon, wait_until
from fault_scenes import GPU, SCENES, Bystanders
from wire import Refused, positive_definite

EVERY_FAULT = bool(os.environ.get("LINALGD_EVERY_FAULT"))
# To the runtime and to cuSOLVER 2 means out of memory, as 3 does to cuBLAS. Otherwise they are plain errors.
PLAIN_CODES, STICKY_CODE = (2, 3), 700
LEAK_STATUS = 70
CAUSE = re.compile(r"CUDA error \d+|cuBLAS|cuSOLVER|the GPU has no room")


class FaultyDaemon(Daemon):
    def __init__(self, folder, devices, limits="", env=None):
        self.link = folder / "fail"
        config = f"[daemon]\ncuda_module = {SIMULATED_MODULE}\nstate_directory = {folder / 'state'}\n"
        config += f"gpu_workers = 3\n[limits]\n{limits}"
        super().__init__(config, devices, env={"LADSIM_FAIL_LINK": str(self.link), **(env or {})})

    def fail(self, nth, code):
        """An `nth` of 0 calls it off."""
        draft = self.link.with_name("draft")
        draft.symlink_to(f"*:{nth}:{code}")
        draft.replace(self.link)

    @property
    def failed_calls(self):
        return re.findall(r"simcuda: failing (\w+)", self.log)

    def play(self, scene, client, nth, code):
        """Gives whether there was an nth call, and the scene's refusals."""
        scene.prepare(client)
        before = self.counters()["failures_injected"]
        self.fail(nth, code)
        refusals = scene.refusals(client)
        self.fail(0, code)
        injected = self.counters()["failures_injected"] > before
        print(f"call {nth}, code {code}:", *map(str, refusals))
        assert injected or not refusals
        return injected, refusals


def used_on_gpus(daemon):
    return sum(device["memory_used"] for device in daemon.status()["devices"] if device["name"] != "cpu")


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: scene.name)
def test_an_error_fails_at_most_the_request_that_meets_it(start_daemon, tmp_path, scene):
    daemon = start_daemon(tmp_path, scene.devices, scene.limits, kind=FaultyDaemon)
    if EVERY_FAULT:
        rounds = [zip(itertools.count(1), itertools.repeat(code)) for code in PLAIN_CODES]
    else:
        rounds = [zip(itertools.count(1, scene.quick_step), itertools.cycle(PLAIN_CODES))]
    refused = 0
    with daemon.connect("ada") as client, daemon.connect("bob") as other:
        bystanders = Bystanders(other)
        for faults in rounds:
            for nth, code in faults:
                injected, refusals = daemon.play(scene, client, nth, code)
                for refusal in refusals:
                    assert refusal.code in ("internal", "quota_exceeded", "unavailable")
                    assert CAUSE.search(refusal.message)
                refused += len(refusals)
                scene.check(client)
                if not injected:
                    break
        bystanders.check()
        for one in client, other:
            one.call("free", names=[entry["name"] for entry in one.call("list")["tensors"]])
    assert refused > 0
    wait_until(lambda: daemon.memory_of("ada") == daemon.memory_of("bob") == used_on_gpus(daemon) == 0)
    print(f"injected: {len(daemon.failed_calls)}")


def sticky_cases():
    quick = {"library": 9, "spill": 20, "channel": 30, "save": 3}
    return [
        pytest.param(scene, itertools.count(1) if EVERY_FAULT else [quick[scene.name]], id=scene.name)
        for scene in SCENES
        if EVERY_FAULT or scene.name in quick
    ]


@pytest.mark.parametrize("scene, calls", sticky_cases())
def test_a_sticky_error_ends_the_daemon_and_spares_what_is_saved(start_daemon, tmp_path, scene, calls):
    daemon = start_daemon(tmp_path, scene.devices, scene.limits, kind=FaultyDaemon)
    saved = np.arange(5.0)
    with daemon.connect("ada") as client:
        client.run("add", saved, 0, keep=["@safe"], device=GPU)
        client.call("save", name="@safe")
    for nth in calls:
        with daemon.connect("ada") as client:
            injected, refusals = daemon.play(scene, client, nth, STICKY_CODE)
            if not injected:
                assert EVERY_FAULT
                print(f"injected: {nth - 1}")
                break
            # The call may have been one that nothing waited for.
            first = refusals[0] if refusals else client.refused("run", op="sum", inputs=[saved], device=GPU)
            assert first.code == "device_lost" and CAUSE.search(first.message)
        assert daemon.process.wait(60) == 1 and "must restart" in daemon.log
        daemon.start()
        with daemon.connect("ada") as client:
            assert (client.get("@safe") == saved).all()
            scene.check_after_restart(client)


class StartingDaemon(FaultyDaemon):
    """One that need not get as far as being ready."""

    def start(self):
        self.launch()
        wait_until(lambda: "linalgd: ready" in self.log or self.process.poll() is not None, "the daemon")


def start_up_faults(folder):
    """The self-test repeats its calls by the thousand, so of those the first, a middle one and the last."""
    if not EVERY_FAULT:
        return [
            ("cudaMemPoolSetAttribute", 1, 3),
            ("cudaFreeAsync", 1, 2),
            ("cusolverDnXsyevBatched_bufferSize", 1, 3),
            ("cusolverDnCreate", 3, 2),
            ("cudaLaunchKernel", 40, STICKY_CODE),
        ]
    daemon = FaultyDaemon(folder, GPU)
    counts = {name: count for name, count in daemon.counters().items() if name.startswith("cu")}
    daemon.stop()
    # These vary with the clock, and have their turn in every job.
    counts |= {"cudaEventQuery": 100, "cudaEventSynchronize": 10}
    return [
        (name, nth, code)
        for name, count in counts.items()
        for nth in (range(1, count + 1) if count <= 5 or "Create" in name else (1, count // 2, count))
        for code in (PLAIN_CODES[nth % 2], STICKY_CODE)
    ]


def check_start(daemon, code):
    [failed] = daemon.failed_calls
    is_release = re.search("Destroy|Free(Host)?$", failed) and code != STICKY_CODE
    if daemon.process.poll() is not None:
        daemon.exit_status = 1
        assert CAUSE.search(daemon.log.splitlines()[-1]), daemon.log
        return
    assert code != STICKY_CODE
    daemon.exit_status = LEAK_STATUS if is_release else 0
    a = positive_definite(6)
    with daemon.connect() as client:
        try:
            np.testing.assert_allclose(client.compute("cholesky", a), np.linalg.cholesky(a))
        except Refused as refusal:
            assert refusal.code == "unavailable" and "switched off" in daemon.log


def test_an_error_at_start_up_is_named_or_overcome(tmp_path):
    faults = start_up_faults(tmp_path)
    for name, nth, code in faults:
        print(name, nth, code)
        env = {"LADSIM_FAIL": f"{name}:{nth}:{code}", "LADSIM_ARM_FILE": ""}
        daemon = StartingDaemon(tmp_path, GPU, env=env)
        try:
            check_start(daemon, code)
        finally:
            daemon.stop()
    print(f"injected: {len(faults)}")
