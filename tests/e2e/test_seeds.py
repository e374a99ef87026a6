"""`random` without a seed: fresh numbers each time, and a reported seed that gives them again."""

import numpy as np
import pytest
from wire import decode


def noise(client, seed, size=4):
    reply = client.run("random", options={"shape": [size], "seed": seed})
    assert "seed" not in reply
    return decode(reply["outputs"][0])


@pytest.mark.parametrize("size, count", [(4, 100), (1 << 19, 3)])
def test_jobs_that_arrive_together_each_draw_a_seed(client, size, count):
    jobs = [client.start("random", options={"shape": [size]}) for _ in range(count)]
    replies = [client.wait(job) for job in jobs]
    assert len({reply["outputs"][0]["data"] for reply in replies}) == count
    for reply in replies:
        assert np.array_equal(decode(reply["outputs"][0]), noise(client, reply["seed"], size))


def test_a_kept_result_reports_its_seed(client):
    seed = client.run("random", options={"shape": [4], "seed": None}, keep=["x"])["seed"]
    assert np.array_equal(client.get("x"), noise(client, seed))


def test_each_item_step_and_repeat_draws_its_own(client):
    client.send("put", name="all", tensor=np.zeros(0))
    steps = [
        {"op": "random", "options": {"shape": [4]}, "keep": ["a"]},
        {"op": "random", "options": {"shape": [4], "seed": 7}, "keep": ["b"]},
        {"op": "random", "options": {"shape": [4]}, "keep": ["c"]},
        {"op": "concatenate", "inputs": ["all", "a", "b", "c"], "keep": ["all"]},
    ]
    client.call("open", channel="c", infeed=[], steps=steps, outfeed=["all"])
    used = []
    for repeat in 1, 3, 1:
        client.notify("infeed", channel="c", tensors=[], repeat=repeat)
        item = client.outfeed()
        a, given, c, other = item["seed"]
        assert given is None and other is None
        used += [seed for k in range(repeat) for seed in (a + k, 7, c + k)]
    assert len(set(used)) == 2 * 5 + 1
    assert np.array_equal(decode(item["tensors"][0]), np.concatenate([noise(client, seed) for seed in used]))
