"""linalgd, through each interface that users call."""

from __future__ import annotations

import ctypes
import subprocess
from ast import literal_eval
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import linalgd
import numpy as np
from linalgd._op_table import OPS

from .case import Case
from .libraries import Call, Library, Way, function_of, listed

DTYPES = {2: "float32", 3: "float64", 4: "complex64", 5: "complex128", 8: "int32", 9: "int64"}
CODES = {name: code for code, name in DTYPES.items()}


class Tensor(ctypes.Structure):
    _fields_ = [
        ("dtype", ctypes.c_int),
        ("layout", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_int64 * 8),
        ("data", ctypes.c_void_p),
    ]

    def array(self) -> Any:
        dtype, shape = np.dtype(DTYPES[self.dtype]), self.shape[: self.rank]
        memory = (ctypes.c_char * (dtype.itemsize * int(np.prod(shape)))).from_address(self.data)
        return np.frombuffer(memoryview(memory), dtype).reshape(shape)


def tensor_of(x: Any, data: int) -> Any:
    return ctypes.pointer(Tensor(CODES[x.dtype.name], 0, x.ndim, x.shape, data))


class Job:
    def __init__(self, text: str) -> None:
        self.op, *words = text.split()
        self.inputs = [word for word in words if "=" not in word]
        self.options = dict(word.split("=") for word in words if "=" in word)
        self.output_count = len(OPS[self.op].outputs)


class Handle(ctypes.c_void_p):
    """ctypes leaves a subclass a pointer, where it would make a plain one an int."""


class CLibrary:
    """A request is built once, so a run is one foreign call, which adds under a microsecond."""

    def __init__(self, build: Path, address: str) -> None:
        self.lib = lib = ctypes.CDLL(str(build / "lib/liblinalgd.so"))
        lib.lad_request_new.restype = lib.lad_request_new_put.restype = lib.lad_alloc.restype = Handle
        lib.lad_job_output.restype = ctypes.POINTER(Tensor)
        self.conn, self.shared = Handle(), list[Handle]()
        self.check(lib.lad_connect(address.encode(), None, ctypes.byref(self.conn), None))

    def check(self, status: int) -> None:
        if status:
            self.lib.lad_status_name.restype = ctypes.c_char_p
            raise RuntimeError(self.lib.lad_status_name(status).decode())

    def run(self, request: Handle, job: Any = None) -> None:
        self.check(self.lib.lad_run(self.conn, request, job, None))

    def allocated(self, x: Any) -> Any:
        self.shared.append(self.lib.lad_alloc(self.conn, ctypes.c_size_t(x.nbytes)))
        return tensor_of(x, self.shared[-1].value or 0)

    def request(self, job: Job, shares: bool) -> Handle:
        lib = self.lib
        request: Handle = lib.lad_request_new(job.op.encode())
        for i, name in enumerate(job.inputs):
            x = np.load(f"{name}.npy")
            if shares:
                tensor = self.allocated(x)
                tensor.contents.array()[...] = x
                lib.lad_request_input(request, tensor)
            else:
                self.run(lib.lad_request_new_put(b"in%d" % i, tensor_of(x, x.ctypes.data)))
                lib.lad_request_input_name(request, b"in%d" % i)
        for key, value in job.options.items():
            if value.isdigit():
                lib.lad_request_option_int(request, key.encode(), ctypes.c_int64(literal_eval(value)))
            else:
                lib.lad_request_option_string(request, key.encode(), value.encode())
        return request

    def outputs(self, request: Handle, count: int) -> list[Any]:
        done = Handle()
        self.run(request, ctypes.byref(done))
        outputs = [self.lib.lad_job_output(done, ctypes.c_size_t(i)) for i in range(count)]
        arrays = [output.contents.array().copy() for output in outputs]
        self.lib.lad_job_free(done)
        return arrays

    def way(self, text: str, shares: bool) -> Way:
        while self.shared:
            self.lib.lad_free(self.conn, self.shared.pop())
        job = Job(text)
        request = self.request(job, shares)
        results = self.outputs(request, job.output_count)
        for i, result in enumerate(results):
            if shares:
                self.lib.lad_request_output(request, tensor := self.allocated(result))
                results[i] = tensor.contents.array()
            else:
                self.lib.lad_request_keep(request, b"out%d" % i)
        return Way(text, partial(self.run, request), lambda _: results)


class Linalgd(Library):
    def __init__(self, build: Path, address: str) -> None:
        self.box, self.c = linalgd.connect(address), CLibrary(build, address)
        self.command = [str(build / "bin/linalg"), "--address", address]
        self.modules = self.named(np, np.linalg, linalgd.scipy) | {"box": self.box}

    def to_array(self, x: Any) -> Any:
        array = self.box.put(x)
        array.wait()
        return array

    def compiled(self, text: str, arrays: list[Any], threads: int) -> Call:
        call = function_of(text, self.modules)

        def finished(*operands: Any) -> Any:
            results = listed(call(*operands))
            for result in results:
                if type(result) is linalgd.RemoteArray:
                    result.wait()
            return results

        return finished

    def ways(self, text: str, case: Case) -> Iterator[Callable[[], Way]]:
        job = case.work.job
        yield {
            "python": partial(self.in_pieces, text, 1),
            "c": partial(self.c.way, job, shares=False),
            "shared": partial(self.c.way, job, shares=True),
            "command": partial(self.on_files, job),
            "convert": partial(self.converting, job),
        }[case.interface]

    def on_files(self, text: str) -> Way:
        job = Job(text)
        outputs = [f"out{i}.npy" for i in range(job.output_count)]
        words = [*self.command, job.op.replace("_", "-"), *(f"{name}.npy" for name in job.inputs)]
        words += [f"--{key.replace('_', '-')}={value}" for key, value in job.options.items()]
        words += [word for name in outputs for word in ("-o", name)]
        return Way(text, partial(subprocess.run, words, check=True), lambda _: list(map(np.load, outputs)))

    def converting(self, text: str) -> Way:
        words = [self.command[0], "convert", *text.split()]
        return Way(text, partial(subprocess.run, words, check=True), lambda _: [])
