"""Sets PyTorch, eager and compiled, beside the steps of models that `bench --models` wrote.

Usage: python3 models.py MODELS.json      (needs an NVIDIA GPU; adds to the file)

Several processes compile the cases, and then take turns to time them. Exits 1 where values differ
or a target is missed.
"""

import json
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Barrier, Lock
from typing import Any, TypeAlias

import torch
from measure import Case, dtype_of
from model_steps import FORMULAS
from reductions import with_gradients
from torch import Tensor
from workloads import Function

Results: TypeAlias = Tensor | tuple[Tensor, ...]

# Speed over the faster peer: the geometric mean, the least, and what nine cases in ten must reach.
MEAN, LEAST, USUAL = 1.4, 0.7, 0.95
SAMPLES = 1024
# Of a result's relative error in the norm, if a type of under 32 bits takes part and if not.
NARROW_TOLERANCE, TOLERANCE = 2e-2, 1e-3
LOW_WORD = 0xFFFF_FFFF


def draw(operand: dict[str, Any], seed: int) -> Tensor:
    """The values that `bench` has."""
    shape, (low, high) = operand["shape"], operand["range"]
    bits = torch.arange(math.prod(shape), device="cuda").view(shape) + seed * 0x9E37_79B9
    for _ in range(3):
        bits = ((bits ^ (bits >> 15)) & LOW_WORD) * 0x2C1B_3C6D & LOW_WORD
    values = (bits >> 8).float() * ((high - low) / 2**24) + low
    values = values >= 1 if operand["dtype"] == "bool" else values.to(dtype_of(operand["dtype"]))
    is_last = operand["is_channels_last"]
    return values.contiguous(memory_format=torch.channels_last) if is_last else values


def operands_of(case: Case) -> list[Tensor]:
    return [draw(operand, seed) for seed, operand in enumerate(case["operands"], 1)]


def step_of(case: Case) -> Function:
    formula, count = FORMULAS[case["formula"]], case["variables"]

    def backward(*x: Tensor) -> Results:
        return with_gradients(lambda *own: formula(*own, *x[count:-1]))(x[-1], *x[:count])

    return backward if count else lambda *x: formula(*x)


def wall_us(run: Callable[[], object]) -> float:
    def per_call_us(calls: int) -> float:
        run()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6 / calls

    calls = int(min(max(20e3 / per_call_us(2), 2), 200))
    return statistics.median(per_call_us(calls) for _ in range(3))


def agrees(case: Case, operands: list[Tensor], results: Results) -> bool:
    results = results if isinstance(results, tuple) else (results,)
    is_narrow = any(x.element_size() < 4 for x in (*operands, *results))
    for result, samples in zip(results, case["samples"], strict=True):
        theirs = result.detach().flatten()[:: result.numel() // SAMPLES | 1].double()
        error = (theirs - theirs.new_tensor(samples)).norm() / theirs.norm()
        if not error <= (NARROW_TOLERANCE if is_narrow else TOLERANCE):
            return False
    return True


def time_share(cases: list[Case], compiled_all: Barrier, turn: "Lock") -> list[Case]:
    # Dynamo keeps its compiled forms by the function's code, which the cases share.
    torch._dynamo.config.recompile_limit = len(cases)
    steps = [(step, torch.compile(step, dynamic=False)) for step in map(step_of, cases)]
    try:
        for case, (_, compiled) in zip(cases, steps, strict=True):
            compiled(*operands_of(case))
            torch.cuda.empty_cache()
    finally:
        compiled_all.wait()
    with turn:
        for case, (eager, compiled) in zip(cases, steps, strict=True):
            operands = operands_of(case)
            case["agrees"] = agrees(case, operands, eager(*operands))
            case["eager_us"] = wall_us(partial(eager, *operands))
            case["compiled_us"] = wall_us(partial(compiled, *operands))
            case["lead"] = min(case["eager_us"], case["compiled_us"]) / case["us"]
            torch.cuda.empty_cache()
    return cases


def report(cases: list[Case]) -> int:
    for case in sorted(cases, key=lambda case: case["lead"]):
        print(
            f"{case['name']:36} {case['us']:7.1f} µs {case['eager_us'] / case['us']:6.2f}x eager"
            f" {case['lead']:5.2f}x best{'  VALUES DIFFER' * (not case['agrees'])}"
        )
    leads = [case["lead"] for case in cases]
    mean, behind = statistics.geometric_mean(leads), sum(lead < USUAL for lead in leads)
    eager = statistics.geometric_mean(case["eager_us"] / case["us"] for case in cases)
    print(
        f"geometric mean {eager:.2f}x eager, {mean:.2f}x best peer; least {min(leads):.2f}x;"
        f" {behind} of {len(cases)} under {USUAL}"
    )
    is_quick = mean >= MEAN and min(leads) >= LEAST and 10 * behind <= len(cases)
    return int(not (is_quick and all(case["agrees"] for case in cases)))


def main() -> int:
    path = Path(sys.argv[1])
    run = json.loads(path.read_text())
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    count = min(len(os.sched_getaffinity(0)), 16, len(run["cases"]))
    with context.Manager() as manager, context.Pool(count) as pool:
        work = partial(time_share, compiled_all=manager.Barrier(count), turn=manager.Lock())
        shares = pool.map(work, [run["cases"][first::count] for first in range(count)], 1)
    run["cases"] = [case for share in shares for case in share]
    path.write_text(json.dumps(run))
    return report(run["cases"])


if __name__ == "__main__":
    sys.exit(main())
