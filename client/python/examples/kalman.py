"""Tracks many targets in the plane, each with a Kalman filter of its own, through one channel.

An item is one time step for all of them. Measured positions go in and estimates come out, while the states
and covariances stay in the daemon.
"""

from __future__ import annotations

import argparse
from typing import Any

import linalgd
import numpy as np
from numpy.typing import NDArray

DT, SENSOR_DEVIATION = 0.1, 0.1
# A state is x, y and their velocities.
MOTION = np.eye(4) + DT * np.eye(4, k=2)
OBSERVATION = np.eye(2, 4)
DRIFT = 1e-5 * np.eye(4)
SENSOR_NOISE = SENSOR_DEVIATION**2 * np.eye(2)


def step(state: tuple[Any, Any], measured: Any) -> tuple[tuple[Any, Any], Any]:
    """Plain NumPy, so it runs on local arrays too."""
    x, p = state
    x = MOTION @ x
    p = MOTION @ p @ MOTION.T + DRIFT
    seen = OBSERVATION @ p
    gain = np.linalg.solve(seen @ OBSERVATION.T + SENSOR_NOISE, seen).swapaxes(-1, -2)
    x = x + gain @ (measured - OBSERVATION @ x)
    return (x, p - gain @ seen), x[:, :2]


def first_state(filters: int) -> tuple[Any, Any]:
    return np.zeros((filters, 4, 1)), np.broadcast_to(100 * np.eye(4), (filters, 4, 4))


def simulate(filters: int, steps: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """True and measured positions, of the shape (steps, filters, 2, 1)."""
    random = np.random.default_rng(0)
    start, velocity = random.standard_normal((2, filters, 2, 1))
    truth = 10 * start + velocity * DT * np.arange(steps).reshape(-1, 1, 1, 1)
    return truth, truth + SENSOR_DEVIATION * random.standard_normal(truth.shape)


def track(box: linalgd.Box, measurements: NDArray[np.float64]) -> NDArray[np.float64]:
    with box.channel(step, measurements[0], state=first_state(measurements.shape[1])) as channel:
        return np.stack(list(channel.map(measurements)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filters", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    truth, measurements = simulate(arguments.filters, arguments.steps)
    with linalgd.connect() as box:
        estimates = track(box, measurements)
    error = np.sqrt(np.mean((estimates[-1] - truth[-1]) ** 2))
    print(f"the last estimates are off by {error:.3f}, and a sensor by {SENSOR_DEVIATION:.3f}")


if __name__ == "__main__":
    main()
