#!/usr/bin/python3 -B
"""Replaces each `?` line in version-1/ with what the daemon answers there. No other line is ever changed.

First it appends a conversation for each op that has none, made of the examples in the op's row.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import notation  # noqa: E402
from conversation import FILES, read, staged  # noqa: E402
from op_examples import TABLE, variations  # noqa: E402
from wire import encode  # noqa: E402

# Times, the daemon's identity, and what follows from its hardware, allocator and tuning.
VARYING = {"instance", "server", "model", "spilled", "busy_us", "workers", "used", "cached", "memory_used"}
VARYING |= {"window", "window_bytes"}
# The outputs whose columns or rows may have any sign or phase.
UP_TO_SIGN = {
    **dict.fromkeys(["orth", "null_space"], (0,)),
    **dict.fromkeys(["eigh", "eigh_by_index", "eigh_by_value", "eig", "eigsh"], (1,)),
    **dict.fromkeys(["qr", "pivoted_qr", "schur"], (0, 1)),
    **dict.fromkeys(["svd", "svds"], (0, 2)),
    "generalized_eig": (0, 1, 2),
}


def abstract(value, free):
    if isinstance(value, list):
        return [abstract(item, free) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("data"), bytes):
        value["data"] = notation.spell(value["dtype"], value["data"])
    if "time_us" in value:
        value["time_us"] = "<times>"
    free_here = free - {"layout"} if "data" in value else free
    return {
        key: f"<any {type(item).__name__}>" if key in free_here else abstract(item, free)
        for key, item in value.items()
    }


def transcribe(link, message):
    method, args = link.asked[message[1]] if message[0] == 1 and message[2] is None else (None, {})
    op = args.get("op")
    for index, tensor in enumerate(message[3]["outputs"] if op in UP_TO_SIGN else ()):
        if "data" in tensor and index in UP_TO_SIGN[op] and len(tensor["shape"]) > 1:
            tensor["data"] = notation.spell(tensor["dtype"], tensor["data"], moduli=True)
    # A kept tensor lies whichever way saves a copy.
    of_kept = "keep" in args or method in ("list", "restore")
    return notation.dump(abstract(message, VARYING | {"layout"} if of_kept else VARYING))


def listen(link, ids):
    """Until those requests are answered; without any, until every request and item is."""
    while link.unanswered & ids if ids else link.unanswered or link.items_due:
        assert link.receive(), "the daemon closed the connection"
    heard = [one for one in link.arrived if not ids or one[0] == 1 and one[1] in ids]
    link.arrived = [one for one in link.arrived if one not in heard]
    if all(one[0] == 1 for one in heard):
        heard.sort(key=lambda one: one[1])
    return [transcribe(link, one) for one in heard]


def record(path):
    text = [[line] for line in path.read_text().splitlines()]
    for conversation in read(path):
        if all(line.mark != "?" for line in conversation.lines):
            continue
        print(f"{path.name}: {conversation.title}")
        with staged(conversation) as stage:
            for line in conversation.lines:
                if line.mark == "?":
                    heard = listen(stage.link(line.who), set(map(int, line.text.split())))
                    text[line.number - 1] = [f"{line.who}< {message}" for message in heard]
                else:
                    stage.play(line)
    path.write_text("".join(f"{line}\n" for lines in text for line in lines))


def conversation_of(op):
    yield f"\n== {op}\n"
    for number, (_, inputs, options) in enumerate(variations(op, m=3, n=2, k=2), 1):
        sent = [abstract(encode(one), set()) if hasattr(one, "shape") else one for one in inputs]
        args = {"op": op, "inputs": sent, **({"options": options} if options else {})}
        yield f"> {notation.dump([0, number, 'run', [args]])}\n?\n"


def add_new_ops(path):
    recorded = "".join(file.read_text() for file in FILES)
    with path.open("a") as out:
        out.writelines(line for op in TABLE if f'"op":"{op}"' not in recorded for line in conversation_of(op))


if __name__ == "__main__":
    add_new_ops(Path(__file__).parent / "version-1/tensor-ops.txt")
    for file in FILES:
        record(file)
