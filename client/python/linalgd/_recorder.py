"""Turns what a Python function does to remote arrays into a channel's steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._calls import Call
from ._rules import Outputs
from ._session import Session, Value
from ._tensors import LABELS, DType, Shape


class Recorder:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.steps: list[dict[str, Any]] = []
        self.calls: list[Call] = []  # each step's op and line
        self.constants: list[Value] = []  # the daemon takes hold of them when the channel opens
        self.finished = False

    def placeholder(self, shape: Shape, dtype: DType, name: str | None = None) -> Value:
        return Value(self.session, name or self.session.new_name(), shape, dtype, None, self)

    def record(
        self, args: dict[str, Any], inputs: Sequence[Value], call: Call, outputs: Outputs
    ) -> list[Value]:
        """Adds a step, from the arguments of the `run` that it stands for."""
        for value in inputs:
            self._use(value)
        for key in args.keys() - {"op", "inputs", "options", "check"}:
            if key != "device" or args[key] != self.session.device:
                raise TypeError(f"a channel's step cannot have a {key.removesuffix('_ms')} of its own")
        values = [self.placeholder(shape, dtype) for shape, dtype in outputs]
        step = {key: entry for key, entry in args.items() if key != "device"}
        self.steps.append({**step, "keep": [value.name for value in values]})
        self.calls.append(call)
        return values

    def _use(self, value: Value) -> None:
        if self.finished or value.recorder not in (None, self):
            raise TypeError("an array from a channel's step cannot be used outside that step")
        if not value.recorder:
            value.owners += 1
            self.constants.append(value)

    def _copy(self, value: Value, name: str | None = None) -> Value:
        self._use(value)
        copy = self.placeholder(value.shape, value.dtype, name)
        options = {"dtype": LABELS[value.dtype]}
        self.steps.append({"op": "cast", "inputs": [value.name], "options": options, "keep": [copy.name]})
        self.calls.append(Call("copy"))
        return copy

    def finish(
        self, state_names: Sequence[str], state: Sequence[Value], outputs: Sequence[Value]
    ) -> list[str]:
        """Has the steps leave the new state under the old one's names. Gives the outputs' names."""
        for value in (*state, *outputs):
            self._use(value)
        made = {name for step in self.steps for name in step["keep"]}
        outfeed = [(one if one.name in made else self._copy(one)).name for one in outputs]
        changes = [(name, new) for name, new in zip(state_names, state) if new.name != name]
        # Whatever is not a result of its own becomes one, before any state is overwritten.
        taken: set[str] = set()
        for position, (name, new) in enumerate(changes):
            if new.name not in made or new.name in taken:
                changes[position] = name, self._copy(new)
            taken.add(new.name)
        for name, new in changes:
            maker = next(at for at, step in enumerate(self.steps) if new.name in step["keep"])
            if any(name in step["inputs"] for step in self.steps[maker + 1 :]):
                self._copy(new, name)
                continue
            for names in (outfeed, *(step[key] for step in self.steps for key in ("inputs", "keep"))):
                names[:] = [name if one == new.name else one for one in names]
        self.finished = True
        return outfeed
