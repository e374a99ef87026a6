"""What a case is, and the sizes that a seed gives it."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import unique

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Work:
    """`code` is Python, as a NumPy user writes it. Its free names are inputs (inputs.py) and modules.

    `ways` gives a library other code for the same work, and its fastest counts; an empty one leaves it out.
    `compared` turns results into what every correct method has in common.
    `job` is the op for C and the command line: its name, its inputs, and options as NAME=VALUE.
    """

    code: str
    compared: Callable[..., Any] = unique.as_they_are
    ways: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    job: str = ""

    def ways_of(self, library: str) -> tuple[str, ...]:
        return self.ways.get(library, (self.code,))


def work(code: str, compared: Callable[..., Any] = unique.as_they_are, job: str = "", **ways: str) -> Work:
    """A keyword is a library, with its ways separated by ` ; `."""
    split = {library: tuple(filter(None, text.split(" ; "))) for library, text in ways.items()}
    return Work(code, compared, split, job)


@dataclass(frozen=True)
class Case:
    """`interface` is python, c (on kept tensors), shared (C, in shared memory), command or convert."""

    work: Work
    shape: Shape
    dtype: str = "float64"
    interface: str = "python"
    peers: tuple[str, ...] = ("numpy", "torch", "jax")

    @property
    def is_batch(self) -> bool:
        return len(self.shape) > 2

    def __str__(self) -> str:
        text = " ".join((self.work.code if self.interface == "python" else self.work.job).split())
        through = "" if self.interface == "python" else f" [{self.interface}]"
        return f"{text}{through} {self.dtype} {'x'.join(map(str, self.shape))}"


class Sizes:
    """Draws sizes evenly in their logarithm. `tiny` ones are for checking results."""

    def __init__(self, seed: str, tiny: bool) -> None:
        self._random, self._tiny = random.Random(seed), tiny

    def between(self, low: float, high: float) -> int:
        size = int(math.exp(self._random.uniform(math.log(low), math.log(high + 1))))
        return min(size, 24 + size % 5) if self._tiny else size

    def exactly(self, size: int) -> int:
        return min(size, 24) if self._tiny else size

    def square(self, low: int, high: int) -> Shape:
        return (self.between(low, high),) * 2

    def batch(self, order: int, least_elements: float, most_elements: float) -> Shape:
        """The count is even, so that JAX compiles one piece for all threads."""
        count = self.between(least_elements / order**2, most_elements / order**2)
        return (max(count - count % 2, 2), order, order)

    def array(self, least_elements: float, most_elements: float) -> Shape:
        return (self.between(least_elements**0.5, most_elements**0.5) | 1,) * 2
