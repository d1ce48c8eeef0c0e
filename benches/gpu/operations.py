"""Sets eager PyTorch beside the cases that `bench --operations` wrote.

Usage: python3 operations.py OPERATIONS.json      (needs an NVIDIA GPU; adds to the file)

A case must be within 5% of PyTorch, or 12% if it has one operand of 8 or 16 bits. Exits 1 where one
is not. A case has no peer if PyTorch lacks the operation for that dtype.
"""

import json
import sys
from functools import lru_cache, partial

import torch
from measure import Case, draw, report
from torch import Tensor
from torch.nn import functional
from workloads import Function, median_ms

# Where PyTorch has another name. It has no rotations.
RENAMED: dict[str, Function | None] = {
    "fma": lambda x, y, z: torch.addcmul(z, x, y),
    "positive": torch.clone,
    "equal": torch.eq,
    "select": torch.where,
    "bitwise_invert": torch.bitwise_not,
    "rotate_left": None,
    "rotate_right": None,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
NARROW = ("bool", "i8", "u8", "i16", "u16", "f16", "bf16")


def function_named(name: str) -> Function | None:
    if name in RENAMED:
        return RENAMED[name]
    homes = (home for home in (torch, torch.special, functional) if hasattr(home, name))
    function: Function = getattr(next(homes), name)
    return function


@lru_cache(maxsize=16)
def drawn(_place: int, operand: str) -> Tensor:
    return draw(json.loads(operand))


def peer_ms(case: Case) -> float | None:
    function = function_named(case["name"].split("/")[0])
    if function is None:
        return None
    operands = [drawn(place, json.dumps(x)) for place, x in enumerate(case["operands"])]
    try:
        function(*(x[:1] for x in operands))
    except RuntimeError:
        return None
    return median_ms(partial(function, *operands), 3)


def least(case: Case) -> float:
    return 0.88 if len(case["operands"]) == 1 and case["name"].endswith(NARROW) else 0.95


if __name__ == "__main__":
    sys.exit(report(peer_ms, least))
