"""Messages as JSON, with strings in angle brackets for bytes and for what may vary: see README.md."""

import json
import re

import numpy as np
from wire import DTYPES

BYTES = re.compile(r"<(moduli )?(\w+):(.*)>")
ANY = {"<any int>": int, "<any str>": str}
TIMES = dict.fromkeys(("queue", "transfer", "compute"), "<any int>")
# In units of the dtype's epsilon, and of the tensor's largest entry.
ROUNDING = 200
GOOD_RESIDUAL = 30


def to_numbers(dtype, data):
    if dtype == "bf16":
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4")
    return np.frombuffer(data, DTYPES[dtype])


def to_bytes(dtype, words):
    if dtype == "bf16":
        return (np.array(words.split(), "<f4").view("<u4") >> 16).astype("<u2").tobytes()
    parse = {"c": complex, "f": float}.get(dtype[0], int)
    return np.array([parse(word) for word in words.split()], DTYPES[dtype]).tobytes()


def spell(dtype, data, moduli=False):
    numbers = to_numbers(dtype, data)
    if moduli:
        numbers = abs(numbers).astype(numbers.dtype)
    words = (str(int(x) if dtype == "bool" else x).strip("()").removesuffix(".0") for x in numbers)
    return f"<{'moduli ' * moduli}{dtype}: {' '.join(words)}>"


def dump(message):
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False)


def expand(value, words):
    """What goes on the wire. `words` has the values of strings such as <spilled>."""
    if isinstance(value, dict):
        return {key: expand(item, words) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, words) for item in value]
    if isinstance(value, str):
        return to_bytes(found[2], found[3]) if (found := BYTES.fullmatch(value)) else words.get(value, value)
    return value


def check_bytes(recorded, got, where):
    moduli, dtype, words = BYTES.fullmatch(recorded).groups()
    data = to_bytes(dtype, words)
    assert isinstance(got, bytes) and len(got) == len(data), f"{where}: {got!r} is not {recorded}"
    old, new = to_numbers(dtype, data), to_numbers(dtype, got)
    if old.dtype.kind in "fc" and old.itemsize > 2 and dtype != "bf16":
        room = ROUNDING * np.finfo(old.dtype).eps * abs(old[np.isfinite(old)]).max(initial=0)
        room = GOOD_RESIDUAL if ".residual" in where else room
        same = np.allclose(abs(new) if moduli else new, old, rtol=0, atol=room, equal_nan=True)
    else:
        same = got == data
    assert same, f"{where}: {spell(dtype, got)} is not {recorded}"


def check(recorded, got, where):
    """Fails unless `got` keeps what `recorded` promised."""
    key = where.rpartition(".")[2]
    complaint = f"{where}: {got!r} is not {recorded!r}"
    if isinstance(recorded, dict):
        assert isinstance(got, dict), complaint
        for name, item in recorded.items():
            assert name in got, f"{where}: the key {name} is gone"
            check(item, got[name], f"{where}.{name}")
    elif isinstance(recorded, list):
        assert isinstance(got, list), complaint
        if key in ("ops", "features"):
            assert set(recorded) <= set(got), f"{where} lacks {set(recorded) - set(got)}"
            return
        assert len(got) == len(recorded), complaint
        if key in ("tensors", "users") and all("name" in item for item in recorded + got):
            recorded, got = (sorted(items, key=lambda item: item["name"]) for items in (recorded, got))
        for index, (old, new) in enumerate(zip(recorded, got, strict=True)):
            check(old, new, f"{where}[{index}]")
    elif not isinstance(recorded, str):
        assert type(got) is type(recorded) and got == recorded, complaint
    elif key == "error":
        assert isinstance(got, str) and got.startswith(recorded.split(": ")[0] + ": "), complaint
    elif recorded == "<times>":
        check(TIMES, got, where)
    elif recorded in ANY:
        assert type(got) is ANY[recorded], complaint
    elif BYTES.fullmatch(recorded):
        check_bytes(recorded, got, where)
    else:
        assert got == recorded, complaint


def check_message(recorded, got):
    assert got[:2] == recorded[:2] and len(got) == len(recorded), f"{got!r} is not {recorded!r}"
    if recorded[0] == 1:
        check(recorded[2], got[2], f"reply {got[1]}.error")
    check(recorded[-1], got[-1], f"reply {got[1]}" if recorded[0] == 1 else "outfeed")
