"""Sets PyTorch's fused and foreach forms beside the calls that `bench --lists` timed.

Usage: python3 lists.py LISTS.json      (needs an NVIDIA GPU; adds to the file)

A call must reach 0.95 of the fastest form. Exits 1 where one does not.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

TARGET, CALLS = 0.95, 20
Forms = dict[str, Callable[[], object]]


def median_ms(run: Callable[[], object]) -> float:
    """The median of five rounds of back-to-back calls, by the wall clock."""
    times = []
    for _ in range(5):
        run()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            run()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / CALLS)
    return statistics.median(times)


def adamw(gradients: list[Tensor]) -> Forms:
    weights = [torch.rand_like(gradient) for gradient in gradients]
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [torch.ones((), device="cuda") for _ in weights]

    def bare() -> None:
        """The fused kernels alone, without the optimiser's Python or its counting of steps."""
        torch._fused_adamw_(
            weights, gradients, means, squares, [], steps, lr=1e-3, beta1=0.9, beta2=0.999,
            weight_decay=0.01, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip

    return {
        "fused": torch.optim.AdamW(weights, fused=True).step,
        "foreach": torch.optim.AdamW(weights, foreach=True).step,
        "bare fused": bare,
    }


def norm(gradients: list[Tensor]) -> Forms:
    return {
        "foreach": lambda: torch.nn.utils.get_total_norm(gradients, foreach=True),
        "bare foreach": lambda: torch.stack(torch._foreach_norm(gradients)).norm(),
    }


def main() -> int:
    path = Path(sys.argv[1])
    run = json.loads(path.read_text())
    for case in run["cases"]:
        gradients = [
            torch.empty(shape, device="cuda").uniform_(0.5, 3.5) for shape in case["shapes"]
        ]
        # Each side draws its own data.
        if not math.isclose(torch.nn.utils.get_total_norm(gradients), case["norm"], rel_tol=0.01):
            sys.exit(f"{case['name']} has another norm here than in bench")
        forms = (adamw if case["name"].startswith("adamw") else norm)(gradients)
        case["peers_ms"] = {name: median_ms(form) for name, form in forms.items()}
        case["lead"] = min(case["peers_ms"].values()) / case["ms"]
        peers = ", ".join(f"{name} {ms:.3f}" for name, ms in case["peers_ms"].items())
        missed = "  MISS" * (case["lead"] < TARGET)
        print(f"{case['name']:18} {case['ms']:.3f} ms {case['lead']:5.2f}x  ({peers}){missed}")
    path.write_text(json.dumps(run))
    return int(any(case["lead"] < TARGET for case in run["cases"]))


if __name__ == "__main__":
    sys.exit(main())
