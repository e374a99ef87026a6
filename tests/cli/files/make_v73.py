"""Writes v73.mat, laid out as MATLAB does, with some of the variables of make.m. Needs h5py."""

import h5py
import numpy as np


def mark(node, name):
    string = h5py.h5t.C_S1.copy()
    string.set_size(len(name))
    attribute = h5py.h5a.create(node.id, b"MATLAB_class", string, h5py.h5s.create(h5py.h5s.SCALAR))
    attribute.write(np.array(name.encode()), string)
    return node


def put(group, name, matlab_class, array):
    return mark(group.create_dataset(name, data=array.T), matlab_class)


dense = np.array([[4, 1.5, 0], [2, 3, -1]])
with h5py.File("v73.mat", "w", userblock_size=512) as file:
    put(file, "dense", "double", dense)
    put(file, "c64", "single", (dense + 1j).astype("c8").view([("real", "f4"), ("imag", "f4")]))
    put(file, "i16", "int16", np.array([[1, 2, 3], [-4, 5, 6]], "i2"))
    put(file, "mask", "logical", (dense > 1).astype("u1")).attrs["MATLAB_int_decode"] = np.int32(1)
    put(file, "cube", "double", np.arange(1.0, 13).reshape(2, 3, 2, order="F"))
    sparse = mark(mark(file.create_group("problem"), "struct").create_group("A"), "double")
    sparse.attrs["MATLAB_sparse"] = np.uint64(2)
    sparse.update(data=[4, 2, 1.5, 3, -1], ir=np.uint64([0, 1, 0, 1, 1]), jc=np.uint64([0, 2, 4, 5]))
with open("v73.mat", "r+b") as file:
    file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")
