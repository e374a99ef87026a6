"""The work on arrays, and on files of them."""

from __future__ import annotations

from linalgd._op_table import OPS

from . import unique
from .case import Work, work

ADD = work("x + y", job="add x y")
EXP = work("np.exp(x)", job="exp x")
SUM = work("x.sum(0)", job="sum x axis=0")
SORT = work("np.sort(flat)", job="sort flat")
MATVEC = work("a @ v", job="matmul a v")

# These take complex numbers too.
PASSES = [
    ADD,
    work("(2 * x + y) * (x - y) / 3"),
    work("x + y.T"),
    work("x * v"),
    work("abs(x) > abs(y)"),
    work("np.where(mask, x, y)"),
    work("(x + 3).sum()"),
    SUM,
    work("x.mean(1)"),
    work("la.norm(x)"),
    work("x[rows]"),
    work("x.T.copy()", numpy="x.copy().T", torch="x.clone().T"),
    MATVEC,
    work("a.T @ v"),
]
COMPLEX_PASSES = [work("x.real * y.imag")]
REAL_PASSES = [
    work("x > y"),
    work("1 / (1 + np.exp(-x))"),
    work("np.exp(-((points[:, None] - points[None]) ** 2).sum(-1))"),
    work("shares.sum()"),
    work("(x > y).sum()"),
    work("np.var(x, axis=1, correction=0)"),
    work("np.std(x, axis=0, correction=0)"),
    work("np.max(x)"),
    work("np.min(x, 0)"),
    work("x.argmax(1)"),
    work("x.argmin()"),
    work("(1 + x / 1000).prod(1)"),
    work("(x > 9).any()"),
    work("(x < 3).all(1)"),
    work("flat[places]"),
    work("np.take_along_axis(x, columns, 1)"),
    work("np.astype(x * 100, np.int32)"),
    work("np.astype(x, np.complex64)"),
    work("np.astype(columns, np.float32)"),
    work(
        "box.random(x.shape, x.dtype)",
        unique.distribution,
        numpy="random.standard_normal(x.shape, x.dtype)",
        torch="np.randn_like(x)",
        jax="jax.random.normal(jax.random.key(x[0, 0].astype(int)), x.shape, x.dtype)",
    ),
]

ORDERING = [
    SORT,
    work("np.argsort(x)"),
    work(
        "np.partition(flat, len(flat) // 2)[len(flat) // 2]",
        torch="flat.kthvalue(len(flat) // 2 + 1)[0]",
        jax="",
    ),
    work("np.argpartition(flat, 10)[:10]", unique.ascending, torch="flat.topk(10, largest=False)[1]", jax=""),
    work("np.searchsorted(edges, flat)"),
    work("np.unique(labels)", jax=""),
    work("np.isin(labels, rows)", jax=""),
    work("shares.reshape(-1).cumsum(0)"),
    work("x.cumsum(0)"),
    work("(1 + x / 1000).cumprod(1)"),
    *(
        work(f"np.{long}.accumulate(flat)", torch=f"flat.cum{short}(0)[0]", jax=f"lax.cum{short}(flat)")
        for long, short in (("maximum", "max"), ("minimum", "min"))
    ),
    work("flat[flat > 0]", jax=""),
    work("np.argwhere(mask)", jax=""),
    work("np.bincount(labels, flat, 1000)", jax="np.bincount(labels, flat, length=1000)"),
]

# NumPy's functions that the Python package composes, and the ops that only `submit` reaches.
OTHERS = [
    work("np.concatenate([x, y], 1)"),
    work(
        "z = x.copy()\nz[1::2] = y[1::2]\nz",
        torch="z = x.clone()\nz[1::2] = y[1::2]\nz",
        jax="x.at[1::2].set(y[1::2])",
    ),
    work("np.roll(x, 5, 1)"),
    work("np.tril(x)"),
    work("np.tile(v, (len(v), 1))"),
    work("np.clip(x, -1, 1)"),
    work("np.diff(x)"),
    work("np.outer(v, v)"),
    work("np.median(x, 1)", torch="x.median(1)[0]", jax=""),
    work("np.quantile(flat, 0.9)", jax=""),
    work("np.nanmean(x, 1)"),
    work("np.histogram(flat, 100, (-5, 5))[0]", torch="np.histc(flat, 100, -5, 5)"),
    work("np.cov(x)"),
    work("np.einsum('ij,ij->i', x, y)"),
    work("np.interp(flat, edges, edges**2)", torch=""),
    work("np.polyval(v[:8], x)", torch=""),
    work("np.convolve(flat, v[:9])", torch=""),
    work("np.pad(x, 2)", torch="np.nn.functional.pad(x, (2, 2, 2, 2))"),
    work("a.T @ a"),
    work("special.softmax(x, 1)", jax="jax.nn.softmax(x, 1)"),
    work("special.logsumexp(x, 1)"),
    work("box.ones(x.shape)", numpy="np.ones_like(x)", torch="np.ones_like(x)", jax="np.ones_like(x)"),
    work(
        "box.eye(len(x))", numpy="np.eye(len(x))", torch="np.eye(len(x), dtype=x.dtype)", jax="np.eye(len(x))"
    ),
    work(
        "box.arange(len(flat))",
        numpy="np.arange(len(flat))",
        torch="np.arange(len(flat))",
        jax="np.arange(len(flat))",
    ),
    work(
        "box.linspace(0, 1, len(flat))",
        numpy="np.linspace(0, 1, len(flat), dtype=flat.dtype)",
        torch="np.linspace(0, 1, len(flat), dtype=flat.dtype)",
        jax="np.linspace(0, 1, len(flat), dtype=flat.dtype)",
    ),
    *(
        work(f"box.submit({ours})", numpy=theirs, torch="", jax="")
        for ours, theirs in {
            "'sqdist', points, points": "spatial.distance.cdist(points, points, 'sqeuclidean')",
            "'add_diagonal', x, v": "z = x.copy()\nz.flat[:: len(v) + 1] += v\nz",
            "'complex', x, y": "z = np.empty(x.shape, complex)\nz.real, z.imag = x, y\nz",
            "'diagonal', x": "x.diagonal().copy()",
            "'transpose', x": "x.copy().T",
            "'reshape', x, shape=[x.size]": "x.flatten()",
            "'slice', x, ranges=[[1, -1], [1, -1]]": "x[1:-1, 1:-1].copy()",
            "'dense_to_sparse', sparse_x": "np.argwhere(kept := sparse_x != 0), sparse_x[kept]",
            "'sparse_to_dense', entries, values, shape=x.shape": "z = np.zeros_like(x)\n"
            "z[tuple(entries.T)] = values\nz",
        }.items()
    ),
]

SPECIAL = ("expit", "logit", "erf", "erfc", "gammaln")
# They are views in some libraries, or have cases above.
NOT_FUNCTIONS = ("copy", "where", "cast", "positive", "real", "imag", "complex")
DOMAINS = {
    **dict.fromkeys("sqrt log log2 log10 log1p asin acos atanh logit gammaln tan".split(), "shares"),
    **dict.fromkeys("power divide floor_divide remainder fmod".split(), "shares, over_one"),
    **dict.fromkeys(("acosh", "reciprocal"), "over_one"),
    **dict.fromkeys(("logical_and", "logical_or", "logical_xor"), "mask, other_mask"),
    "logical_not": "mask",
}


def functions(kind: str) -> list[Work]:
    """The elementwise functions for reals (f), complex numbers (c), or integers and bools alone (i)."""
    found = []
    for name, op in OPS.items():
        takes = "f" not in op.kinds if kind == "i" else kind in op.kinds
        if op.shaping != "broadcast" or name in NOT_FUNCTIONS or not takes:
            continue
        operands = ", ".join("xy"[: op.least])
        operands = operands if kind == "c" else DOMAINS.get(name, operands)
        code = f"{'special' if name in SPECIAL else 'np'}.{name}({operands})"
        # PyTorch has no cube root, neither orders nor rounds complex numbers, and copies no real conjugate.
        orders = name.startswith(("less", "greater", "maximum", "minimum"))
        lacks = name == "cbrt" or (orders or name == "round" if kind == "c" else name == "conj")
        found.append(work(code, torch="") if lacks else work(code))
    return found


def read_csv(name: str) -> Work:
    return work(
        "",
        job=f"{name}.csv out.npy",
        linalgd="convert",
        numpy=f"np.save('out.npy', pandas.read_csv('{name}.csv', header=None).to_numpy())"
        " ; options = pyarrow.csv.ReadOptions(autogenerate_column_names=True)\n"
        f"table = pyarrow.csv.read_csv('{name}.csv', options)\n"
        "np.save('out.npy', np.array([one.to_numpy() for one in table.columns]).T)",
    )


def write_csv(name: str) -> Work:
    """pandas takes ten times as long as pyarrow."""
    return work(
        "",
        job=f"{name}.npy out.csv",
        linalgd="convert",
        numpy=f"table = pyarrow.table({{str(j): one for j, one in enumerate(np.load('{name}.npy').T)}})\n"
        "pyarrow.csv.write_csv(table, 'out.csv', pyarrow.csv.WriteOptions(include_header=False))",
    )


def read_mtx(name: str) -> Work:
    dense = ".toarray()" if "sparse" in name else ""
    code = f"np.save('out.npy', io.mmread('{name}.mtx'){dense})"
    return work("", job=f"{name}.mtx out.npy", linalgd="convert", numpy=code)


def write_mtx(name: str) -> Work:
    code = f"io.mmwrite('out.mtx', np.load('{name}.npy'), symmetry='general')"
    return work("", job=f"{name}.npy out.mtx", linalgd="convert", numpy=code)
