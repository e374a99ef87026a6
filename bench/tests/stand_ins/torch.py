"""As much of PyTorch's interface as the benchmark's script uses, on NumPy."""

from types import SimpleNamespace

import numpy as np
from pretend_gpu import Stream, cholesky

__version__ = "stand-in"
float64 = np.float64


class Tensor:
    def __init__(self, array):
        self.array = array

    def numpy(self):
        return self.array

    def to(self, device, non_blocking):
        return Tensor(self.array.copy())

    def copy_(self, source, non_blocking):
        Stream.current.copies.append((self.array, source.array))

    def __matmul__(self, other):
        return Tensor(self.array @ other.array)

    @property
    def mT(self):
        return Tensor(self.array.swapaxes(-1, -2))


def empty(shape, dtype, pin_memory):
    return Tensor(np.empty(shape, dtype))


from_numpy = Tensor
cuda = SimpleNamespace(is_available=lambda: True, Stream=Stream, current_stream=Stream, set_stream=Stream.use)
linalg = SimpleNamespace(cholesky_ex=lambda a: (Tensor(cholesky(a.array)), None))
