"""Times eager PyTorch on the cases that `bench --sweep` wrote, and reports the cliffs.

Usage: python3 sweep.py SWEEP.json      (needs an NVIDIA GPU; adds PyTorch's times to the file)

A case must run at 80% of copy speed and no slower than PyTorch, within the 2% by which timings
vary. Exits 1 where one does not.
"""

import json
import math
import statistics
import sys
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from compare import TIE
from torch import Tensor
from workloads import F32, median_ms, per_call_us, uniform

DTYPES = {"f32": torch.float32, "f16": torch.float16, "u8": torch.uint8}
POOL_LEN = 147_000_000
OF_COPY = 0.8


@cache
def pool(dtype: str, low: float, _place: int) -> Tensor:
    return uniform(POOL_LEN, DTYPES[dtype], low)


def view(layout: dict[str, Any], memory: Tensor) -> Tensor:
    tensor = memory[layout["skipped"] :][: math.prod(layout["shape"])].view(layout["shape"])
    return tensor.permute(layout["axes"]) if layout["axes"] else tensor


def torch_ms(case: dict[str, Any]) -> float:
    low = -3.5 if case["signed"] else 0.5
    views = [view(x, pool(case["dtype"], low, place)) for place, x in enumerate(case["operands"])]
    before, step, after = case["window"]
    end = before + views[0].shape[-1] * step
    whole = [*views[0].shape[:-1], end + after]
    out = pool(case["dtype"], 0.5, 2)[: math.prod(whole)].view(whole)[..., before:end:step]
    reversed_axis = case["operands"][0]["reversed"]
    if reversed_axis is not None:  # PyTorch has no negative strides
        run = partial(torch.flip, views[0], [reversed_axis])
    elif case["exponent"] is not None:
        run = partial(torch.pow, views[0], case["exponent"], out=out)
    elif len(views) == 2:
        run = partial(torch.add, *views, out=out)
    else:
        run = partial(out.copy_, views[0])
    return median_ms(run, 3)


def torch_us(name: str) -> float:
    operation, power = name.split("/")
    x, y, out = (uniform(1 << int(power), F32) for _ in range(3))
    calls = 1000 if int(power) < 22 else 100
    if operation == "gaussian":
        return per_call_us(out.normal_, calls)
    return per_call_us(partial(getattr(torch, operation), x, y, out=out), calls)


def report_groups(cases: list[dict[str, Any]]) -> int:
    """Prints a line for each kind of case and dtype, and returns the number of misses."""
    groups = defaultdict(list)
    for case in cases:
        groups[case["name"].split("/")[0], case["dtype"]].append(case)
    print("kind                    cases  missed  of copy: least median  over eager: least median")
    for (kind, dtype), group in sorted(groups.items()):
        shares, leads = ([case[key] for case in group] for key in ("of_copy", "over_torch"))
        print(
            f"{kind:18} {dtype:4} {len(group):5} {sum(case['missed'] for case in group):7}"
            f" {min(shares):15.0%} {statistics.median(shares):6.0%}"
            f" {min(leads):18.2f} {statistics.median(leads):6.2f}"
        )
    return sum(case["missed"] for case in cases)


def main() -> int:
    path = Path(sys.argv[1])
    sweep = json.loads(path.read_text())
    for case in sweep["cases"]:
        case["over_torch"] = torch_ms(case) / case["ms"]
        case["missed"] = case["of_copy"] < OF_COPY or case["over_torch"] < TIE
    misses = report_groups(sweep["cases"])
    leads = {name: torch_us(name) / ours for name, ours in sweep["sizes_us"].items()}
    for operation in ("add", "pow", "gaussian"):
        row = " ".join(f"{lead:.2f}" for name, lead in leads.items() if name.startswith(operation))
        print(f"{operation:9} over eager, 2^10 to 2^26 elements: {row}")
    misses += sum(lead < TIE for lead in leads.values())
    print(f"{misses} of {len(sweep['cases']) + len(leads)} cases missed")
    path.write_text(json.dumps({**sweep, "sizes_over_torch": leads}))
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
