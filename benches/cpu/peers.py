"""Times stridewise on the CPU beside ndarray, candle and NumPy, and prints a table.

Usage: python3 peers.py [THREADS]      (needs NumPy, and SciPy for zeta)

NumPy gets as many threads as the others, each with a band of rows.
"""

import json
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.special

SIDE = 4096
PEERS = ("ndarray", "candle", "numpy")


def rust_times(threads: int) -> dict[str, dict[str, float]]:
    manifest = Path(__file__).with_name("Cargo.toml")
    command = ["cargo", "run", "--quiet", "--release", f"--manifest-path={manifest}"]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    times: dict[str, dict[str, float]] = json.loads(
        subprocess.check_output(command, env=environment)
    )
    return times


def numpy_times(threads: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    ranges = [(0.5, 3.5)] * 3 + [(1.1, 10), (0.1, 10), (0, 1)]
    x, y, z, s, q, out = (rng.uniform(*ends, (SIDE, SIDE)).astype(np.float32) for ends in ranges)

    def chain(band: slice) -> None:
        result = np.multiply(x[band], y[band], out=out[band])
        result += z[band]
        np.trunc(result, out=result)
        result *= x[band]
        result += y[band]

    def softmax(band: slice) -> None:
        result = np.subtract(x[band], x[band].max(1, keepdims=True), out=out[band])
        np.exp(result, out=result)
        result /= result.sum(1, keepdims=True)

    def layer_norm(band: slice) -> None:
        result = np.subtract(x[band], x[band].mean(1, keepdims=True), out=out[band])
        result /= np.sqrt(np.vecdot(result, result) / SIDE + 1e-5)[:, None]
        result *= y[0]
        result += y[0]

    workloads: dict[str, Callable[[slice], object]] = {
        "add": lambda band: np.add(x[band], y[band], out=out[band]),
        "add_row": lambda band: np.add(x[band], y[0], out=out[band]),
        "pow": lambda band: np.power(x[band], y[band], out=out[band]),
        "chain5": chain,
        "zeta": lambda band: scipy.special.zeta(s[band], q[band], out=out[band]),
        "gaussian": lambda band: np.random.default_rng(band.start).standard_normal(
            dtype=np.float32, out=out[band]
        ),
        "sum_rows": lambda band: x[band].sum(1),
        "sum_columns": lambda band: x[band].sum(0),
        "softmax": softmax,
        "layer_norm": layer_norm,
    }
    bands = [slice(SIDE * k // threads, SIDE * (k + 1) // threads) for k in range(threads)]
    with ThreadPoolExecutor(threads) as pool:

        def median_ms(work: Callable[[slice], object]) -> float:
            times: list[float] = []
            while len(times) < 9 or sum(times) < 1:
                times.append(timeit.timeit(lambda: list(pool.map(work, bands)), number=1))
            return statistics.median(times) * 1e3

        return {name: median_ms(work) for name, work in workloads.items()}


def main() -> None:
    threads = int(sys.argv[1]) if len(sys.argv) > 1 else os.cpu_count() or 1
    times = rust_times(threads)
    for name, ms in numpy_times(threads).items():
        times[name]["numpy"] = ms
    print("| Workload | stridewise | ndarray | candle | NumPy | Lead over the fastest |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, row in times.items():
        lead = min(row[peer] for peer in PEERS if peer in row) / row["stridewise"]
        cells = [f"{row[who]:.2f}" if who in row else "" for who in ("stridewise", *PEERS)]
        print(f"| {name} | {' | '.join(cells)} | {lead:.2f} |")


if __name__ == "__main__":
    main()
