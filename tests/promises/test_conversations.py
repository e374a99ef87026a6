"""What version 1 clients said still gets the answers that they got."""

import re
import subprocess

import notation
import pytest
from conversation import FILES, read, staged
from daemons import ROOT, SIMULATED_MODULE

CONVERSATIONS = [one for path in FILES for one in read(path)]


@pytest.mark.parametrize("conversation", CONVERSATIONS, ids=lambda one: one.title)
def test_replay(conversation):
    if conversation.directions("gpu") and not SIMULATED_MODULE.exists():
        pytest.skip("built without the CUDA toolkit")
    with staged(conversation) as stage:
        for line in conversation.lines:
            try:
                stage.play(line)
            except (AssertionError, OSError) as fault:
                pytest.fail(f"{conversation.path.name}:{line.number}: {fault}", pytrace=False)


@pytest.fixture(scope="module")
def accepted():
    """The method and arguments of each notification, and of each request that succeeded."""
    found = []
    for conversation in CONVERSATIONS:
        fine = {(who, one[1]) for who, one in conversation.messages("<") if one[0] == 1 and not one[2]}
        for who, one in conversation.messages(">"):
            if one[0] == 2 or one[0] == 0 and (who, one[1]) in fine:
                found.append((one[-2], (one[-1] or [None])[0] or {}))
    return found


def test_every_method_is_recorded(accepted):
    methods = set(
        re.findall(r'\{"(\w+)", lad_method_', (ROOT / "daemon/session/methods/dispatch.c").read_text())
    )
    assert {"run", "infeed"} <= methods
    assert methods - {method for method, _ in accepted} == set()


def test_every_error_code_is_recorded():
    codes = re.findall(r'X\(LAD_\w+, "(\w+)"\)', (ROOT / "protocol/include/linalgd/types.h").read_text())
    replies = (one for conversation in CONVERSATIONS for _, one in conversation.messages("<"))
    recorded = {one[2].split(":")[0] for one in replies if one[0] == 1 and one[2]}
    assert set(codes) - recorded == {"ok", "disconnected", "timed_out", "no_memory"}, "only the library's own"


def test_every_op_option_and_choice_is_recorded_and_has_its_flag(accepted, client, programs):
    for op in client.call("hello")["ops"]:
        runs = [args.get("options", {}) for _, args in accepted if args.get("op") == op]
        assert runs, f"{op} has no recording"
        text = subprocess.check_output([programs / "linalg", op.replace("_", "-"), "--help"], text=True)
        own = text.partition("Options:")[2].partition("-o, --output")[0]
        flags = re.findall(r"^  --(?:\[no-\])?([\w-]+)(?: (\w+\|\S+))?", own, re.MULTILINE)
        offered = {name.replace("-", "_"): choices for name, choices in flags}
        assert set(offered) == {name for options in runs for name in options}, op
        for name, choices in offered.items():
            assert not choices or set(choices.split("|")) == {one[name] for one in runs if name in one}, op


REPLY = [1, 7, None, {"n": 1, "ops": ["a"], "data": "<f64: 1 nan>", "at": "<any int>"}]


def reply(**changes):
    return [1, 7, None, {**notation.expand(REPLY[3], {}), "at": 5, **changes}]


def test_additions_rounding_and_new_wording_pass():
    data = notation.to_bytes("f64", "1.000000000000001 nan")
    notation.check_message(REPLY, reply(new=1, ops=["b", "a"], data=data))
    notation.check_message([1, 7, "singular: so", None], [1, 7, "singular: thus", None])


@pytest.mark.parametrize(
    ("recorded", "got"),
    [
        (REPLY, [1, 7, None, {"n": 1}]),
        (REPLY, [1, 7, "internal: no", reply()[3]]),
        (REPLY, reply(n=2)),
        (REPLY, reply(n=1.0)),
        (REPLY, reply(n=True)),
        (REPLY, reply(at="5")),
        (REPLY, reply(ops=["b"])),
        (REPLY, reply(data=notation.to_bytes("f64", "1.000000001 nan"))),
        (REPLY, reply(data=notation.to_bytes("f64", "-1 nan"))),
        (REPLY, reply(data=notation.to_bytes("f64", "1 0"))),
        (REPLY, reply(data=notation.to_bytes("f32", "1 nan"))),
        ([1, 7, "singular: so", None], [1, 7, "not_finite: so", None]),
        ([1, 7, None, None], [1, 7, None, {}]),
    ],
)
def test_any_other_change_is_a_break(recorded, got):
    with pytest.raises(AssertionError):
        notation.check_message(recorded, got)
