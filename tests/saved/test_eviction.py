"""Idle tensors leave memory for the disk, come back when they are used, and nobody can tell but by asking."""

import os
import random
import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from daemons import wait_until
from saved_rig import MIB, OLD, described, falls_back_to, holds, listed, outcome, store
from wire import decode

# The host has room for four tensors, and each user for two.
TIGHT = "[limits]\nhost_memory = 4500K\nuser_memory = 2250K\n"
QUOTA = "[limits]\nuser_memory = 2250K\n"
# The elements of a tensor of which 16 fit in 1 MiB.
SMALL = 8000


def first_or_all(*cases):
    """Each case starts a daemon, so only the exhaustive run has them all."""
    return cases if os.environ.get("LINALGD_EXHAUSTIVE") else cases[:1]


def tensor(number):
    return np.full(MIB // 8, float(number))


def places(client):
    return {entry["name"]: entry.get("place") for entry in client.call("list")["tensors"]}


def disk(rig):
    return rig.client.call("status")["disk"]


@contextmanager
def endless_job(daemon, user):
    with daemon.connect(user) as client:
        step = {"op": "add", "inputs": ["x", "x"], "keep": ["y"]}
        client.call("open", channel="c", infeed=["x"], steps=[step], outfeed=["y"])
        client.notify("infeed", channel="c", tensors=[OLD], repeat=1 << 60)
        client.call("status")
        yield
        client.call("close", channel="c", discard=True)


def crowd(rig):
    """Fills the host with ada's @a and @b and then with bob's two, which stay. Gives a third user."""
    rig.client.call("put", name="@a", tensor=tensor(1))
    rig.client.call("put", name="@b", tensor=tensor(2))
    rig.bob = rig.daemon.connect("bob")
    for name in "ab":
        rig.bob.call("put", name=name, tensor=tensor(0))
    return rig.daemon.connect("admin")


@pytest.fixture
def rig(make_rig):
    return make_rig(TIGHT)


@pytest.fixture
def third(rig):
    with crowd(rig) as client, rig.bob:
        yield client


@pytest.fixture
def evicted(rig, third):
    """@a is on disk, and the host has room again."""
    third.call("put", name="x", tensor=tensor(0))
    third.call("free", names=["x"])
    assert places(rig.client) == {"@a": "disk", "@b": "host"}


def test_two_users_fill_their_quotas_and_go_home_and_a_third_can_work(rig):
    for number, user in enumerate(["ada", "bob"]):
        with rig.daemon.connect(user) as client:
            client.call("put", name="@a", tensor=tensor(number))
            client.run("negative", "@a", keep=["@b"])
    with rig.daemon.connect("admin") as third:
        third.call("put", name="x", tensor=tensor(5))
        assert np.array_equal(third.compute("negative", "x"), tensor(-5))
    assert places(rig.client) == {"@a": "disk", "@b": "disk"}
    assert listed(rig.client) == {"@a": ("ready", False), "@b": ("ready", False)}
    for number, user in enumerate(["ada", "bob"]):
        with rig.daemon.connect(user) as client:
            assert holds(client, "@a", tensor(number)) and holds(client, "@b", tensor(-number))
            client.call("free", names=["@a", "@b"])
    assert not rig.files() and disk(rig)["used"] == 0
    wait_until(lambda: rig.daemon.memory_of("ada") + rig.daemon.memory_of("bob") == 0)


def test_the_least_recently_used_goes_and_is_written_only_once(rig, third):
    rig.client.compute("sum", "@a")
    third.call("put", name="x", tensor=tensor(0))
    assert places(rig.client) == {"@a": "host", "@b": "disk"}
    for _ in range(3):
        assert holds(rig.client, "@b", tensor(2)) and holds(rig.client, "@a", tensor(1))
    assert rig.calls().count("rename") == 2
    assert (disk(rig)["evictions"], disk(rig)["loads"]) == (7, 6)


def test_a_neighbours_endless_job_does_not_keep_tensors_from_being_evicted(rig, third):
    with endless_job(rig.daemon, "bob"):
        third.run("full", options={"shape": [MIB // 8], "value": 0}, keep=["x"])
        third.call("put", name="y", tensor=tensor(0))
        assert set(places(rig.client).values()) == {"disk"}


def test_many_small_tensors_make_room_for_one_big_one_and_tiny_ones_stay(make_rig):
    rig = make_rig("[limits]\nhost_memory = 1100K\nuser_memory = 8M")
    arrays = {"@tiny": OLD} | {f"@{number:03}": np.full(1024, float(number)) for number in range(120)}
    for name, array in arrays.items():
        rig.client.call("put", name=name, tensor=array)
    rig.client.call("put", name="big", tensor=np.zeros(100_000))
    gone = sorted(name for name, place in places(rig.client).items() if place == "disk")
    assert 64 < len(gone) < 100 and gone == list(arrays)[1 : 1 + len(gone)]
    assert all(holds(rig.client, name, arrays[name]) for name in gone[:3])


def test_a_user_past_their_disk_quota_cannot_add_to_it_by_eviction_and_restarts(rig, evicted):
    ada = rig.restart(config=TIGHT + "user_disk = 1M")
    for name in "@c", "@d":
        ada.call("put", name=name, tensor=tensor(3))
    with rig.daemon.connect("bob") as bob, rig.daemon.connect("admin") as third:
        for name in "ab":
            bob.call("put", name=name, tensor=tensor(0))
        assert "host memory" in third.refused("put", name="x", tensor=tensor(0)).message


def test_an_evicted_tensor_counts_against_memory_and_not_against_the_disk_quota(make_rig):
    rig = make_rig(TIGHT + "user_disk = 1100K")
    with crowd(rig) as third, rig.bob:
        before = rig.figures()
        for name in "xy":
            third.call("put", name=name, tensor=tensor(0))
    after = rig.figures()
    assert (after["memory_used"], after["disk_used"]) == (before["memory_used"], 0)
    assert after["memory_evicted"] > 2 * MIB and disk(rig)["used"] == 2 * (MIB + 4096)
    assert "memory of user ada" in rig.client.refused("put", name="c", tensor=tensor(3)).message
    store(rig.client, "@small", OLD)
    rig.client.call("save", name="@a")
    assert "disk space of user ada" in rig.client.refused("save", name="@b").message
    assert not rig.file("@a", "shutdown").exists() and rig.figures()["disk_used"] == MIB + 8192


def test_a_user_past_a_lowered_quota_can_read_what_was_evicted(rig, evicted):
    rig.daemon.write_config(rig.settings(TIGHT.replace("2250K", "1M")))
    rig.daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: rig.figures()["memory_limit"] == MIB)
    assert holds(rig.client, "@a", tensor(1)) and rig.figures()["memory_evicted"] == 0


@pytest.mark.parametrize("call", first_or_all("rename", "sync_file"))
@pytest.mark.parametrize("act", ["rebind", "fail", "free", "free and put", "save", "restore", "read"])
def test_a_name_is_used_while_its_copy_is_written(rig, third, act, call):
    ada, expected = rig.client, {"rebind": OLD, "free and put": OLD, "free": None}.get(act, tensor(1))
    requests = {
        "rebind": [("put", {"name": "@a", "tensor": OLD})],
        "fail": [("fail", {"names": ["@a"], "error": "internal: on purpose"})],
        "free": [("free", {"names": ["@a"]})],
        "free and put": [("free", {"names": ["@a"]}), ("put", {"name": "@a", "tensor": OLD})],
        "read": [("get", {"name": "@a"})],
    }.get(act, [(act, {"name": "@a"})])
    with rig.disk("hold", call) as reached:
        put = third.send("put", name="x", tensor=tensor(0))
        reached()
        sent = [ada.send(method, **args) for method, args in requests]
        ada.call("status")
    assert [outcome(ada, one) for one in sent] == ["ok"] * len(sent) and outcome(third, put) == "ok"
    if expected is None:
        assert "@a" not in listed(ada)
    else:
        assert (
            falls_back_to(ada, "@a", expected, "on purpose") if act == "fail" else holds(ada, "@a", expected)
        )
    assert holds(ada, "@b", tensor(2))

    kept = {"save": ["tensor"], "fail": ["shutdown"], "restore": ["shutdown"], "read": ["shutdown"]}.get(
        act, []
    )
    wait_until(lambda: [path.suffix[1:] for path in rig.files() if path.stem == rig.file("@a").stem] == kept)
    ada = rig.restart(signal.SIGKILL)
    assert holds(ada, "@a", expected) if kept else "@a" not in listed(ada)


def test_a_read_that_came_before_a_rebinding_gets_the_evicted_tensor(rig, evicted):
    ada = rig.client
    ada.socket.sendall(ada.frame("get", name="@a") + ada.frame("put", name="@a", tensor=OLD))
    assert np.array_equal(decode(ada.wait(ada.last_id - 1)), tensor(1)) and holds(ada, "@a", OLD)
    wait_until(lambda: not rig.files(), "the outdated copy to go")


def test_a_job_gives_an_evicted_name_its_quota_back_only_if_it_succeeds(rig, evicted):
    ada = rig.client
    ada.refused("run", op="cholesky", inputs=[-np.eye(2)], keep=["@a"])
    assert rig.figures()["memory_evicted"] > MIB and falls_back_to(ada, "@a", tensor(1), "positive definite")
    ada.run("negative", OLD, keep=["@a"])
    wait_until(lambda: not rig.files(), "the outdated copy to go")
    assert rig.figures()["memory_used"] < MIB + 8192


def test_the_quota_comes_back_with_the_first_new_tensor_though_later_ones_are_pending(rig, evicted):
    ada = rig.client
    deliver = ada.promise("first", OLD)
    ada.promise("second", OLD)
    jobs = [ada.start("negative", name, keep=["@a"]) for name in ("first", "second")]
    deliver()
    ada.wait(jobs[0])
    assert rig.figures()["memory_evicted"] == 0
    ada.call("free", names=["second"])
    assert falls_back_to(ada, "@a", -OLD, "freed")


def test_the_last_good_tensor_of_a_failed_name_is_evicted_too(rig, third):
    for name in "@a", "@b":
        rig.client.refused("run", op="cholesky", inputs=[-np.eye(2)], keep=[name])
    for name in "xy":
        third.call("put", name=name, tensor=tensor(0))
    third.call("free", names=["x"])
    assert falls_back_to(rig.client, "@a", tensor(1), "positive definite")
    assert falls_back_to(rig.restart(), "@b", tensor(2), "positive definite")


@pytest.mark.parametrize("holder", ["job", "second name"])
def test_a_tensor_that_something_else_holds_stays_until_that_lets_go(rig, third, holder):
    ada = rig.client
    if holder == "job":
        ada.promise("other", np.ones(1))
        ada.start("add", "@a", "other")
    else:
        ada.call("open", channel="c", infeed=["other"], steps=[], outfeed=[])
        ada.notify("infeed", channel="c", tensors=["@a"])
        ada.call("close", channel="c", keep=["other"])
    ada.compute("sum", "@b")
    third.call("put", name="x", tensor=tensor(0))
    assert third.refused("put", name="y", tensor=tensor(0)).code == "quota_exceeded"
    assert rig.files() == {rig.file("@b", "shutdown")}
    ada.call("free", names=["other"])
    third.call("put", name="y", tensor=tensor(0))
    assert places(ada) == {"@a": "disk", "@b": "disk"}


def test_a_save_that_waits_for_an_older_tensor_does_not_delete_the_newer_one(rig):
    ada = rig.client
    ada.promise("@a", OLD)
    with rig.daemon.connect("ada") as other:
        save = other.send("save", name="@a")
        other.call("list")
        rig.client = other
        with crowd(rig) as third, rig.bob:
            third.call("put", name="x", tensor=tensor(0))
            ada.call("write", name="@a", offset=0, data=OLD.tobytes())
        assert other.wait(save) is None and holds(other, "@a", tensor(1))
    assert falls_back_to(rig.restart(signal.SIGKILL), "@a", OLD)


@pytest.mark.parametrize("how", first_or_all(signal.SIGKILL, signal.SIGTERM))
def test_an_evicted_tensor_is_there_after_a_restart(rig, evicted, how):
    written = rig.file("@a", "shutdown").stat().st_mtime_ns
    assert holds(rig.restart(how), "@a", tensor(1))
    assert rig.file("@a", "shutdown").stat().st_mtime_ns == written
    rig.client.call("free", names=["@a", "@b"])
    assert not rig.files()


@pytest.mark.parametrize("call", first_or_all("sync_directory", "sync_file", "rename"))
def test_a_kill_during_the_eviction_of_a_name_with_an_older_saved_copy(rig, call):
    store(rig.client, "@a", OLD)
    with crowd(rig) as third, rig.bob, rig.disk("hold", call) as reached:
        third.send("put", name="x", tensor=tensor(0))
        reached()
        rig.stop(signal.SIGKILL)
    assert falls_back_to(rig.start(), "@a", OLD) and rig.files() == {rig.file("@a")}


def test_an_outdated_copy_is_deleted_only_after_the_note_is_on_disk(rig):
    store(rig.client, "@a", OLD)
    with crowd(rig) as third, rig.bob:
        third.call("put", name="x", tensor=tensor(0))
    assert places(rig.client)["@a"] == "disk" and rig.endings() == ["shutdown", "tensor"]
    with rig.disk("hold", "sync_directory"):
        rig.client.call("put", name="@a", tensor=OLD + 1)
        assert rig.endings() == ["changed", "shutdown", "tensor"]
    wait_until(lambda: rig.endings() == ["changed", "tensor"])
    assert falls_back_to(rig.restart(signal.SIGKILL), "@a", OLD)


@pytest.mark.parametrize("fault", [*first_or_all("sync_directory", "sync_file", "rename"), "full", "budget"])
def test_where_the_disk_fails_the_tensor_stays_in_memory(make_rig, fault):
    rig = make_rig(TIGHT + ("host_disk = 1200K" if fault == "budget" else ""))
    if fault == "full":
        resource.prlimit(rig.daemon.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    with crowd(rig) as third, rig.bob:
        with rig.disk("fail", fault):
            assert "host memory" in third.refused("put", name="x", tensor=tensor(0)).message
            assert rig.calls().count("sync_file") <= 1
        assert places(rig.client) == {"@a": "host", "@b": "host"}
        assert holds(rig.client, "@a", tensor(1)) and holds(rig.client, "@b", tensor(2))
        assert "user ada" in rig.daemon.log
        if fault == "budget":
            store(rig.client, "@a", OLD)
        elif fault != "full":
            third.call("put", name="x", tensor=tensor(0))
            assert holds(rig.client, "@a", tensor(1)) and holds(rig.client, "@b", tensor(2))
    rig.client.call("free", names=["@a", "@b"])
    assert not rig.files() and disk(rig)["used"] == 0


def test_a_damaged_evicted_copy_is_an_error_and_no_older_tensor(rig):
    store(rig.client, "@a", OLD)
    with crowd(rig) as third, rig.bob:
        third.call("put", name="x", tensor=tensor(0))
        third.call("free", names=["x"])
    with rig.file("@a", "shutdown").open("r+b") as file:
        file.seek(1000)
        file.write(b"?")
    assert falls_back_to(rig.client, "@a", OLD, "is damaged") and rig.figures()["memory_evicted"] == 0


def test_without_a_state_directory_nothing_is_evicted(start_daemon):
    daemon = start_daemon("[limits]\nhost_memory = 1500K\nuser_memory = 1500K")
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        ada.call("put", name="@a", tensor=tensor(1))
        assert "host memory" in bob.refused("put", name="x", tensor=tensor(0)).message
        assert places(ada) == {"@a": "host"} and ada.call("status")["disk"]["limit"] == 0


def test_tensors_sink_from_a_simulated_gpu_to_the_host_and_on_to_disk(make_rig, start_simulated):
    limits = "[limits]\nhost_memory = 1500K\ndevice_memory = 1500K\nuser_memory = 64M"
    rig = make_rig(limits, start=start_simulated)
    for number in range(3):
        options = {"shape": [MIB // 8], "value": number}
        rig.client.run("full", options=options, keep=[f"@{number}"], device="cuda:0")
    assert places(rig.client) == {"@0": "disk", "@1": "host", "@2": "cuda:0"}
    # The oldest by now is the one on the GPU, whose eviction would free nothing on the host.
    assert holds(rig.client, "@1", tensor(1)) and holds(rig.client, "@0", tensor(0))
    assert places(rig.client) == {"@0": "host", "@1": "disk", "@2": "cuda:0"}


@pytest.mark.parametrize(
    "limits", [QUOTA, "[limits]\nhost_memory = 2250K\nuser_memory = 8M"], ids=["quota", "host"]
)
def test_saved_tensors_that_do_not_fit_together_are_read_in_turn_without_waiting(make_rig, limits):
    rig = make_rig(limits)
    # The second is in memory at the start, and the third is read again right after it has to make room.
    ada, numbers = rig.client, [0, 5, 1, 2, 1, 1, 3, 4, 5, 0]
    for number in range(6):
        store(ada, f"@{number}", tensor(number))
    rig.forget_calls()
    for method, sign in ("run", -1), ("get", 1):
        args = [
            {"name": f"@{n}"} if method == "get" else {"op": "negative", "inputs": [f"@{n}"]} for n in numbers
        ]
        first = ada.last_id + 1
        ada.socket.sendall(b"".join(ada.frame(method, **one) for one in args))
        for request, number in enumerate(numbers, first):
            reply = ada.wait(request)
            assert np.array_equal(
                decode(reply if method == "get" else reply["outputs"][0]), tensor(sign * number)
            )
    assert rig.calls() == [] and set(listed(ada).values()) == {("ready", True)}


def test_a_load_makes_room_without_waiting_for_other_work(make_rig):
    rig = make_rig(QUOTA + "memory_wait = 900ms")
    for number in range(3):
        store(rig.client, f"@{number}", tensor(number))
    with endless_job(rig.daemon, "ada"):
        assert holds(rig.client, "@0", tensor(0))


def test_two_connections_do_not_go_on_evicting_each_others_inputs(make_rig):
    rig = make_rig(QUOTA)
    for number in range(4):
        store(
            rig.client,
            f"@{number}",
            tensor(number).reshape(1, -1) if number % 2 else tensor(number).reshape(-1, 1),
        )
    with rig.daemon.connect("ada") as other:
        jobs = [
            (client, n, client.start("matmul", f"@{n + 1}", f"@{n}"))
            for _ in range(4)
            for client, n in [(rig.client, 0), (other, 2)]
        ]
        for client, n, job in jobs:
            assert decode(client.wait(job)["outputs"][0]) == n * (n + 1) * MIB // 8
    assert disk(rig)["loads"] <= 4 * len(jobs)


def test_a_request_that_can_never_fit_is_refused_without_loading_over_and_over(make_rig):
    rig = make_rig(QUOTA)
    for number in range(3):
        store(rig.client, f"@{number}", tensor(number))
    refusal = rig.client.refused("run", op="concatenate", inputs=["@0", "@1", "@2"])
    assert refusal.code == "quota_exceeded" and "cannot load '@2'" in refusal.message
    assert disk(rig)["loads"] <= 2


class History:
    """What one name has stood for: numbers, which only rise."""

    def __init__(self):
        self.good = self.saved = None
        self.code = "not_found"

    def act(self, client, name, action, number):
        """Gives the request, and the code or number that must answer it."""
        if action == "put":
            self.good, self.code = number, "ok"
            return client.send("put", name=name, tensor=np.full(SMALL, float(number))), "ok"
        if action == "add" and self.code == "ok":
            step, self.good = number - self.good, number
            return client.start("add", name, step, keep=[name]), "ok"
        if action in ("add", "fail"):
            self.code = "singular"
            return client.send("fail", names=[name], error="singular: on purpose"), "ok"
        if action == "free":
            self.__init__()
            return client.send("free", names=[name]), "ok"
        if action == "restore" and self.good:
            self.code = "ok"
        elif action == "restore":
            action = "get"
        if action == "save" and self.code == "ok":
            self.saved = self.good
        return client.send(action, name=name), self.good if (action, self.code) == (
            "get",
            "ok",
        ) else self.code

    def check_after_a_crash(self, client, name):
        """An older tensor comes only through `restore`, and is no older than the last save."""
        code = outcome(client, client.send("get", name=name))
        if code == "ok":
            assert self.code == "ok" and holds(client, name, np.full(SMALL, float(self.good)))
        elif outcome(client, client.send("restore", name=name)) == "ok":
            found = client.get(name)[0]
            assert (self.saved or 0) <= found <= self.good
            self.good, self.code = found, "ok"
        else:
            assert not self.saved
            client.call("free", names=[name])
            self.__init__()


def test_random_pipelines_with_evictions_stops_and_crashes(make_rig):
    rig = make_rig("[limits]\nhost_memory = 1M\nuser_memory = 8M")
    dice, number, evictions = random.Random(int(os.environ.get("LINALGD_MODEL_SEED", 0))), 0, 0
    names = {f"@{letter}": History() for letter in "abcdefghijklmnopqrstuvwxyz"}
    actions = ["put"] * 4 + ["add", "get"] * 3 + ["fail", "free", "restore", "restore", "save"]
    for _ in range(6):
        client = rig.client
        for _ in range(20):
            few, expected = dice.sample(list(names), 4), []
            for _ in range(10):
                number, name = number + 1, dice.choice(few)
                expected.append(names[name].act(client, name, dice.choice(actions), number))
            for request, answer in expected:
                if isinstance(answer, str):
                    assert outcome(client, request) == answer
                else:
                    assert (decode(client.wait(request)) == answer).all()
        evictions += disk(rig)["evictions"]
        if dice.random() < 0.3:
            before = described(client)
            assert described(rig.restart()) == before
        else:
            rig.restart(signal.SIGKILL)
            for name, history in names.items():
                history.check_after_a_crash(rig.client, name)
    rig.client.call("free", names=list(names))
    wait_until(lambda: rig.figures()["memory_used"] == 0)
    assert evictions > 20 and not rig.files() and disk(rig)["used"] == rig.figures()["disk_used"] == 0


def test_the_budget_of_the_disk_is_for_all_users_together(make_rig):
    rig = make_rig("[limits]\nhost_disk = 1500K")
    store(rig.client, "@a", tensor(1))
    store(rig.client, "@a", tensor(2))
    with rig.daemon.connect("bob") as bob:
        bob.call("put", name="@a", tensor=tensor(3))
        refusal = bob.refused("save", name="@a")
        assert refusal.code == "quota_exceeded"
        assert all(part in refusal.message for part in ["1.465 MiB", "host_disk", "1.004 MiB in use"])
        rig.client.call("free", names=["@a"])
        bob.call("save", name="@a")
    rig.restart()
    assert (disk(rig)["used"], disk(rig)["limit"]) == (MIB + 4096, 1500 << 10)


def test_writes_that_overlap_cannot_pass_the_budget_together(make_rig):
    rig = make_rig("[limits]\nhost_disk = 1500K")
    with rig.daemon.connect("bob") as bob:
        for client in rig.client, bob:
            client.call("put", name="@a", tensor=tensor(1))
        with rig.disk("hold", "sync_file") as reached:
            save = rig.client.send("save", name="@a")
            reached()
            assert "host_disk" in bob.refused("save", name="@a").message
    assert rig.client.wait(save) is None


def test_the_default_budget_is_below_what_is_free(rig):
    facts = os.statvfs(rig.state)
    assert 0.8 < disk(rig)["limit"] / (facts.f_bavail * facts.f_frsize) < 0.99


def test_the_budget_follows_what_other_programs_leave_free(small_disk, make_rig):
    if not small_disk:
        pytest.skip("mounting is not permitted")
    rig = make_rig("[limits]\nhost_disk = 1T", state=small_disk)
    (small_disk / "filler").write_bytes(bytes(MIB // 2))
    rig.client.call("put", name="@a", tensor=np.ones(480 << 10, "u1"))
    assert "host_disk" in rig.client.refused("save", name="@a").message
    (small_disk / "filler").unlink()
    assert rig.client.call("save", name="@a") is None and 0.89 * MIB < disk(rig)["limit"] <= 0.9 * MIB
