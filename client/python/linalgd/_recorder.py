"""Turns what a Python function does to remote arrays into a channel's steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._calls import Call
from ._session import Session
from ._tensors import DType, Shape
from ._values import Piece, Value, claim


def _name_of(entry: Any) -> Any:
    """Of a step's input, which may be a view."""
    return entry["name"] if isinstance(entry, dict) else entry


class Recorder:
    def __init__(self, session: Session, any_shape: bool) -> None:
        self.session, session.has_steps = session, True
        self.any_shape = any_shape
        self.steps: list[dict[str, Any]] = []
        self.calls: list[Call] = []  # each step's op and line
        self.constants: list[Piece] = []  # the daemon takes hold of them when the channel opens
        self.finished = False

    def placeholder(self, shape: Shape, dtype: DType, name: str | None = None) -> Value:
        value = Value(self.session, shape, dtype, self)
        value.take_name(name or self.session.new_name(), None)
        return value

    def record(self, args: dict[str, Any], inputs: Sequence[Value], call: Call) -> None:
        """Adds a step, from the arguments of the `run` that it stands for."""
        for value in inputs:
            self._use(value)
        for key in args.keys() - {"op", "inputs", "options", "check", "keep"}:
            if key != "device" or args[key] != self.session.device:
                raise TypeError(f"a channel's step cannot have a {key.removesuffix('_ms')} of its own")
        self.steps.append({key: entry for key, entry in args.items() if key != "device"})
        self.calls.append(call)

    def check(self, value: Value, other: Recorder | None = None) -> None:
        """That the value may be used now, beside any of the other recorder's."""
        if self.finished or value.recorder not in (None, self) or other not in (None, self):
            raise TypeError("an array from a channel's step cannot be used outside that step")

    def _use(self, value: Value) -> None:
        self.check(value)
        if not value.recorder:
            self.constants.append(claim(value))

    def _copy(self, value: Value, name: str | None = None) -> Value:
        copy = self.placeholder(value.shape, value.dtype, name)
        self.record({"op": "copy", "inputs": [value.name], "keep": [copy.name]}, [value], Call("copy"))
        return copy

    def finish(
        self, state_names: Sequence[str | None], state: Sequence[Value], outputs: Sequence[Value]
    ) -> list[str | None]:
        """Has the steps leave the new state under the old one's names. Gives the outputs' names."""
        for value in (*state, *outputs):
            self._use(value)
        made = {name for step in self.steps for name in step["keep"]}
        outfeed = [(one if one.name in made else self._copy(one)).name for one in outputs]
        changes = [(name, new) for name, new in zip(state_names, state) if new.name != name]
        # Whatever is not a result of its own becomes one, before any state is overwritten.
        taken: set[str | None] = set()
        for position, (name, new) in enumerate(changes):
            if new.name not in made or new.name in taken:
                changes[position] = name, self._copy(new)
            taken.add(new.name)
        for name, new in changes:
            maker = next(at for at, step in enumerate(self.steps) if new.name in step["keep"])
            if any(name in map(_name_of, step["inputs"]) for step in self.steps[maker + 1 :]):
                self._copy(new, name)
                continue
            for names in (outfeed, *(step[key] for step in self.steps for key in ("inputs", "keep"))):
                for at, entry in enumerate(names):
                    if _name_of(entry) == new.name:
                        names[at] = {**entry, "name": name} if isinstance(entry, dict) else name
        self.finished = True
        return outfeed
