"""scipy.sparse.linalg, for dense remote matrices."""

# ruff: noqa: F403
