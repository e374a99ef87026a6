"""The jobs that the rows of the op table give as examples. scripts/generate-ops writes op_examples.json.

An example is its inputs and then its options, as in `[...,n,n] i32[...,n] 0.5 trans=t`. An input is a number,
or a shape with its dtype in front unless that is the op's data dtype. `...` is a batch; m, n and k are
extents with m >= n. An option's value is JSON or a word. A row's first example must succeed with any
one flag or choice changed. `small` in front of a shape divides the entries by 16.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

TABLE = json.loads((Path(__file__).parent / "op_examples.json").read_text())
OWN_DTYPES = {"bool": "?", "i32": "i4", "i64": "i8"}
NEED_THE_CPU = {"schur", "sylvester", "lyapunov", "riccati", "sqrtm", "logm", "generalized_eig", "pivoted_qr"}


class Job(NamedTuple):
    op: str
    inputs: list
    options: dict

    def runs_on_a_gpu(self):
        return self.op not in NEED_THE_CPU or self.options.get("hermitian", False)


def tensor(shape, dtype):
    """Matrices are positive definite or of full rank, integers count from 1, and masks alternate."""
    column = np.broadcast_to(np.arange(shape[-1]) if shape else 0, shape)
    if np.dtype(dtype).kind in "bi":
        return np.array(column % 2 if dtype == "?" else column + 1, dtype)
    if len(shape) < 2:
        return np.array(column + 3, dtype)
    row = np.arange(shape[-2])[:, None]
    matrix = np.arange(int(np.prod(shape[:-2]))).reshape(*shape[:-2], 1, 1)
    return (1 / (1 + row + column) + (row == column) * (2 + row + matrix % 7)).astype(dtype)


def read(op, example, batch, dtype, **extents):
    def value(text):
        text = text.replace("...,", "".join(f"{extent}," for extent in batch))
        return json.loads(re.sub(r"\b[mnk]\b", lambda letter: str(extents[letter[0]]), text))

    inputs, options = [], {}
    for word in example.split():
        name, is_option, text = word.partition("=")
        label, is_tensor, shape = word.partition("[")
        if is_option:
            options[name] = text if text[0].isalpha() and text not in ("true", "false") else value(text)
        else:
            given = tensor(value("[" + shape), OWN_DTYPES.get(label, dtype)) if is_tensor else value(word)
            inputs.append(given / 16 if label == "small" else given)
    return Job(op, inputs, options)


def examples(op, batch=(2,), dtype="f8", m=5, n=3, k=4):
    return [read(op, example, batch, dtype, m=m, n=n, k=k) for example in TABLE[op]["examples"]]


def variations(op, **how):
    """The examples, and then the first with each flag and choice set to each of its values."""
    jobs = examples(op, **how)
    first, options = jobs[0], TABLE[op]["options"]
    changes = [{name: value} for name, values in options.items() for value in values]
    for change in changes:
        inputs = first.inputs
        if change.get("zero_based"):
            inputs = [one - 1 if one.dtype.kind == "i" else one for one in inputs]
        jobs.append(Job(op, inputs, {**first.options, **change}))
    return jobs
