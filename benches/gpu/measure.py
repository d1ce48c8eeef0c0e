"""Times PyTorch on the cases that `bench --operations` or `bench --fused` wrote."""

import json
import math
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from workloads import BF16, uniform

Case = dict[str, Any]
KINDS = {"i": "int", "u": "uint", "f": "float"}
# Each side draws its own data, and a chain in a half type may round at other steps.
LEVEL_TOLERANCE = 0.05


def dtype_of(name: str) -> torch.dtype:
    return BF16 if name == "bf16" else getattr(torch, KINDS[name[0]] + name[1:])


def draw(operand: dict[str, Any]) -> Tensor:
    name, shape = operand["dtype"], tuple(operand["shape"])
    if name == "bool":
        return uniform(shape, torch.uint8, *operand["range"]).bool()
    return uniform(shape, dtype_of(name), *operand["range"])


def has_our_levels(case: Case, results: Tensor | tuple[Tensor, ...]) -> bool:
    """Whether each result's mean magnitude is about that of ours."""
    results = results if isinstance(results, tuple) else (results,)
    return all(
        ours is None or math.isclose(x.double().abs().mean().item(), ours, rel_tol=LEVEL_TOLERANCE)
        for x, ours in zip(results, case["levels"], strict=True)
    )


def report(peer_ms: Callable[[Case], float | None], least: Callable[[Case], float]) -> int:
    """Adds our lead to each case of the file that is named, and gives the exit status."""
    path = Path(sys.argv[1])
    run = json.loads(path.read_text())
    for case in run["cases"]:
        if (ms := peer_ms(case)) is not None:
            case["lead"] = ms / case["ms"]
    path.write_text(json.dumps(run))
    timed = sorted((case for case in run["cases"] if "lead" in case), key=lambda case: case["lead"])
    misses = [case for case in timed if case["lead"] < least(case)]
    for case in misses:
        print(f"{case['name']:32} {case['of_copy']:4.0%} of copy speed {case['lead']:5.2f}x  MISS")
    mean = statistics.geometric_mean(case["lead"] for case in timed)
    print(
        f"{len(misses)} of {len(timed)} cases missed; geometric mean {mean:.2f}x,"
        f" least {timed[0]['lead']:.2f}x; {len(run['cases']) - len(timed)} have no peer"
    )
    return int(bool(misses))
