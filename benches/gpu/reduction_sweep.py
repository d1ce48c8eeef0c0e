"""Times eager PyTorch on the cases that `bench --reduction-sweep` wrote, and reports the cliffs.

Usage: python3 reduction_sweep.py SWEEP.json      (needs an NVIDIA GPU; adds to the file)

A case must run at 75% of copy speed, or 40% if its reduced axes are permuted among themselves, and
within 5% of PyTorch. Exits 1 where one does not.
"""

import json
import math
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from compare import REDUCTION_TIE
from sweep import report_groups
from torch import Tensor
from workloads import BF16, F32, Function, median_ms, per_call_us, uniform

DTYPES = {"f32": F32, "bf16": BF16}
DECODING: dict[str, Function] = {
    "sum": lambda x: x.sum(1),
    "argmax": lambda x: x.argmax(1),
    "softmax": lambda x: x.softmax(1),
    "rms_norm": lambda x: torch.nn.functional.rms_norm(x, x.shape[1:], None, 1e-6),
}


@cache
def pool(dtype: str) -> Tensor:
    return uniform((256 << 20) // DTYPES[dtype].itemsize, DTYPES[dtype], -4, 4)


def judge(case: dict[str, Any]) -> None:
    x = pool(case["dtype"])[: math.prod(case["shape"])].view(case["shape"]).permute(case["order"])
    case["over_torch"] = median_ms(partial(x.sum, case["axes"]), 5) / case["ms"]
    least = 0.4 if case["name"].startswith("permuted") else 0.75
    case["missed"] = case["of_copy"] < least or case["over_torch"] < REDUCTION_TIE


def main() -> int:
    path = Path(sys.argv[1])
    sweep = json.loads(path.read_text())
    for case in sweep["cases"]:
        judge(case)
    misses = report_groups(sweep["cases"])
    for step in sweep["decoding"]:
        run = partial(DECODING[step["name"]], uniform(tuple(step["shape"]), BF16, -4, 4))
        step["over_torch"] = lead = per_call_us(run, 1000) / step["us"]
        misses += lead < REDUCTION_TIE
        print(f"{step['name']:9} {step['shape']!s:13} {step['us']:5.1f} us {lead:5.2f}x eager")
    print(f"{misses} of {len(sweep['cases']) + len(sweep['decoding'])} cases missed")
    path.write_text(json.dumps(sweep))
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
