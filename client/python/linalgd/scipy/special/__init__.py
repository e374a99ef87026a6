"""scipy.special for remote arrays."""

# ruff: noqa: F403
