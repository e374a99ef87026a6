"""Save, free, restore and rebinding take effect in the order in which they arrive."""

import random
import signal

import numpy as np
import pytest
from daemons import wait_until
from saved_rig import NEW, OLD, described, falls_back_to, holds, listed, outcome, store
from wire import decode

INDEFINITE = -np.eye(2)


@pytest.fixture
def rig(make_rig):
    """It has several workers for short jobs, so that jobs can overtake each other."""
    return make_rig("cpu_threads = 2")


def save_late(client, name, array, source="late"):
    """Saves a name whose job waits until the returned function is called."""
    deliver = client.promise(source, -array)
    client.start("negative", source, keep=[name])
    return client.send("save", name=name), deliver


def test_saved_means_the_current_tensor(rig):
    client = rig.client
    store(client, "@a", OLD)
    client.start("cholesky", INDEFINITE, keep=["@a"])
    assert client.refused("save", name="@a").code == "not_positive_definite"
    assert listed(client)["@a"] == ("failed", False)
    client.call("restore", name="@a")
    assert listed(client)["@a"] == ("ready", True)
    save, deliver = save_late(client, "@a", OLD + 1)
    assert listed(client)["@a"] == ("pending", False) and save not in client.replies
    deliver()
    client.wait(save)
    assert listed(client)["@a"] == ("ready", True)
    client.call("put", name="@a", tensor=OLD + 1)
    assert listed(client)["@a"] == ("ready", False)


def test_a_save_takes_the_tensor_that_the_name_meant_on_arrival(rig):
    save, deliver = save_late(rig.client, "@a", OLD)
    rig.client.call("put", name="@a", tensor=NEW)
    deliver()
    rig.client.wait(save)
    assert listed(rig.client)["@a"] == ("ready", False) and holds(rig.client, "@a", NEW)
    assert falls_back_to(rig.restart(signal.SIGKILL), "@a", OLD)


def test_the_latest_save_wins_though_an_earlier_tensor_comes_later(rig):
    save, deliver = save_late(rig.client, "@a", OLD)
    store(rig.client, "@a", NEW)
    deliver()
    assert rig.client.wait(save) is None and listed(rig.client)["@a"] == ("ready", True)
    assert holds(rig.restart(), "@a", NEW)


def test_a_later_save_that_fails_does_not_undo_an_earlier_one(make_rig):
    rig = make_rig("[limits]\nuser_disk = 4K")
    save, deliver = save_late(rig.client, "@a", OLD)
    rig.client.call("put", name="@a", tensor=np.ones(1000))
    assert rig.client.refused("save", name="@a").code == "quota_exceeded"
    deliver()
    rig.client.wait(save)
    assert falls_back_to(rig.restart(signal.SIGKILL), "@a", OLD)


def test_free_does_not_wait_for_a_late_save_and_the_name_never_comes_back(rig):
    store(rig.client, "@a", NEW)
    save, deliver = save_late(rig.client, "@a", OLD)
    rig.client.call("free", names=["@a"])
    assert not rig.files()
    deliver()
    assert rig.client.wait(save) is None and not rig.files()
    assert listed(rig.restart()) == {}


def test_free_answers_once_the_copy_is_gone_and_the_name_ends_at_once(rig):
    store(rig.client, "@a", OLD)
    client = rig.restart()
    with rig.disk("hold", "sync_directory") as reached:
        earlier, free = client.send("get", name="@a"), client.send("free", names=["@a"])
        assert client.refused("get", name="@a").code == "not_found"
        reached()
        assert rig.calls() == ["unlink", "sync_directory"]
        client.start("cholesky", INDEFINITE, keep=["@a"])
        assert client.refused("restore", name="@a").code == "not_found"
        assert client.call("cancel", id=free) == {"cancelled": False} and free not in client.replies
    assert client.wait(free) is None and not rig.files()
    assert np.array_equal(decode(client.wait(earlier)), OLD)


@pytest.mark.parametrize("read_first", [False, True])
def test_restore_goes_back_to_the_tensor_on_disk(rig, read_first):
    store(rig.client, "@a", OLD)
    client = rig.restart()
    if read_first:
        client.send("get", name="@a")
    client.start("cholesky", INDEFINITE, keep=["@a"])
    assert client.refused("get", name="@a").code == "not_positive_definite"
    assert client.call("restore", name="@a")["shape"] == [2, 3]
    assert holds(client, "@a", OLD) and listed(client)["@a"] == ("ready", True)


@pytest.mark.parametrize("late, expected", [(INDEFINITE, OLD), (np.eye(2), np.eye(2))])
def test_restore_behind_a_job_that_may_yet_fail(rig, late, expected):
    store(rig.client, "@a", OLD)
    client = rig.restart()
    deliver = client.promise("late", late)
    client.start("cholesky", "late", keep=["@a"])
    client.send("restore", name="@a")
    get = client.send("get", name="@a")
    client.call("free", names=["@a"])
    deliver()
    assert np.array_equal(decode(client.wait(get)), expected)


def test_a_cancelled_save_leaves_the_old_copy(rig):
    client = rig.client
    store(client, "@a", OLD)
    waiting, deliver = save_late(client, "@a", OLD + 1)
    client.call("put", name="@a", tensor=NEW)
    with rig.disk("hold", "sync_file") as reached:
        writing, queued = client.send("save", name="@a"), client.send("save", name="@a")
        reached()
        for save in [waiting, writing, queued]:
            assert client.call("cancel", id=save)["cancelled"] and client.refusal(save).code == "cancelled"
    deliver()
    wait_until(lambda: rig.endings() == ["changed", "tensor"])
    client = rig.restart(signal.SIGKILL)
    assert falls_back_to(client, "@a", OLD)
    with rig.disk("hold", "rename") as reached:
        client.send("put", name="@a", tensor=NEW)
        renaming = client.send("save", name="@a")
        reached()
        assert not client.call("cancel", id=renaming)["cancelled"]
    assert client.wait(renaming) is None


def test_a_save_and_the_jobs_that_it_waits_for_outlive_the_connection(rig):
    connections = rig.client.call("status")["connections"]
    with rig.daemon.connect() as local:
        user = local.call("hello")["user"]
        with rig.daemon.connect() as leaving:
            deliver = local.promise("@late", OLD)
            leaving.start("negative", "@late", keep=["step"])
            leaving.start("add", "step", 1, keep=["@a"])
            leaving.send("save", name="@a")
            leaving.call("list")
        wait_until(lambda: rig.client.call("status")["connections"] == connections + 1)
        deliver()
    wait_until(rig.file("@a", user=user).exists)
    rig.restart()
    with rig.daemon.connect() as local:
        assert holds(local, "@a", 1 - OLD)


class Model:
    """One request after another, each done before the next."""

    def __init__(self):
        self.current, self.last_good, self.disk, self.shutdown = {}, {}, {}, {}
        self.changed = set()  # bound since the start or the last save

    def bind(self, name, number):
        self.current[name] = number
        self.changed.add(name)
        if number:
            self.last_good[name] = number

    def free(self, name):
        for table in (self.current, self.last_good, self.disk, self.shutdown):
            table.pop(name, None)

    def code(self, name):
        return (
            "not_found"
            if name not in self.current
            else "ok"
            if self.current[name]
            else "not_positive_definite"
        )


def send_at_random(client, model, dice, number, deliveries):
    """Gives the request, and the code or number that must answer it."""
    name = dice.choice(["@a", "@b", "@c"])
    action = dice.choice(["put", "late", "late_failure", "save", "save", "save", "free", "restore", "get"])
    if action == "put":
        model.bind(name, number)
        return client.send("put", name=name, tensor=np.array([[float(number)]])), "ok"
    if action.startswith("late"):
        model.bind(name, number if action == "late" else None)
        square = np.array([[number**2 * (1.0 if action == "late" else -1.0)]])
        deliveries.append(client.promise(f"late{number}", square))
        return client.start("cholesky", f"late{number}", keep=[name]), model.code(name)
    if action == "free":
        model.free(name)
        return client.send("free", names=[name]), "ok"
    if action == "restore" and name not in model.last_good:
        return client.send("list"), "ok"
    if action == "restore":
        model.bind(name, model.last_good[name])
    if action == "save" and model.code(name) == "ok":
        model.disk[name] = model.current[name]
        model.shutdown.pop(name, None)
        model.changed.discard(name)
    return client.send(action, name=name), (action == "get" and model.current.get(name)) or model.code(name)


def check_stop(rig, model):
    before = described(rig.client)
    assert described(rig.restart()) == before
    model.shutdown = {name: good for name, good in model.last_good.items() if good != model.disk.get(name)}
    model.changed.clear()


def check_crash(rig, model):
    """A name is as it was, or has failed and can be restored."""
    client = rig.restart(signal.SIGKILL)
    older = model.shutdown | model.disk
    assert set(listed(client)) == set(older) | (set(model.current) - model.changed)
    for name in list(model.current):
        if name not in listed(client):
            model.free(name)
        elif (code := outcome(client, client.send("get", name=name))) != "unavailable":
            assert code == model.code(name) and (code != "ok" or client.get(name) == model.current[name])
        else:
            assert name in model.changed and falls_back_to(client, name, np.array([[float(older[name])]]))
            model.bind(name, older[name])
            if name in model.disk:
                model.shutdown.pop(name, None)
    model.changed.clear()


def test_random_pipelines_end_as_if_each_request_had_waited_for_the_last(rig):
    dice, model, number = random.Random(1), Model(), 0
    for _ in range(30):
        client, deliveries, expected = rig.client, [], []
        for _ in range(dice.choice([0, 2, 6, 60])):
            number += 1
            expected.append(send_at_random(client, model, dice, number, deliveries))
            if deliveries and dice.random() < 0.1:
                deliveries.pop(dice.randrange(len(deliveries)))()
        for deliver in dice.sample(deliveries, len(deliveries)):
            deliver()
        for request, answer in expected:
            assert (
                outcome(client, request) if isinstance(answer, str) else decode(client.wait(request))
            ) == answer
        saved = {name for name, (_, is_saved) in listed(client).items() if is_saved}
        assert saved == {name for name in model.disk if model.disk[name] == model.current[name]}
        dice.choice([check_stop, check_crash])(rig, model)
        assert {
            name: np.frombuffer(rig.file(name).read_bytes()[512:520])[0] for name in model.disk
        } == model.disk


def test_a_free_that_is_short_of_memory_waits_behind_a_put_that_is(make_rig):
    rig = make_rig("[limits]\nuser_memory = 8M\nmemory_wait = 300ms")
    ada = rig.client
    for name in "@a", "@b", "@c":
        store(ada, name, OLD)
    ada.call("put", name="ballast", tensor=np.zeros((8 << 20) - (200 << 10), "u1"))
    with rig.daemon.connect("ada") as other, rig.disk("hold", "sync_file") as reached:
        other.send("put", name="@d", tensor=OLD)
        other.send("save", name="@d")
        reached()
        put = ada.send("put", name="x", tensor=np.zeros(512 << 10, "u1"))
        # While the disk is busy each has a record of half a MiB, and the third finds no room for it.
        frees = [ada.send("free", names=[name] + ["@z"] * 60_000) for name in ("@a", "@b", "@c")]
        assert [outcome(ada, request) for request in (put, frees[2])] == ["quota_exceeded"] * 2
    assert [outcome(ada, request) for request in frees[:2]] == ["ok"] * 2
