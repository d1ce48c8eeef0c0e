"""Sets PyTorch, eager and compiled, beside the chains that `bench --fused` wrote.

Usage: python3 fused.py FUSED.json      (needs an NVIDIA GPU; adds to the file)

A chain must be within 10% of the faster of the two. Exits 1 where one is not.
"""

import math
import sys
from functools import partial

import torch
from measure import Case, draw, has_our_levels, report
from torch import Tensor
from torch.nn import functional
from workloads import Function, median_ms

Tensors = tuple[Tensor, ...]


def gelu_written_out(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3.0))).tanh())


def focal_loss(x: Tensor, target: Tensor) -> Tensor:
    p, entropy = x.sigmoid(), x.relu() - x * target + (-x.abs()).exp().log1p()
    return entropy * (1 - (p * target + (1 - p) * (1 - target))) ** 2


def adamw(weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> Tensors:
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient.square()
    return weights * 0.99 - 0.1 * ((mean / 0.6) / ((square / 0.1).sqrt() + 1e-8)), mean, square


def lion(weights: Tensor, gradient: Tensor, mean: Tensor) -> Tensors:
    direction = (0.9 * mean + 0.1 * gradient).sign()
    return weights - 0.1 * (direction + 0.1 * weights), 0.99 * mean + 0.01 * gradient


def master_weights(weights: Tensor, gradient: Tensor, velocity: Tensor) -> Tensors:
    velocity = 0.9 * velocity + (gradient.float() / 2).clip(-1, 1)
    weights = weights - 0.1 * velocity
    return weights.bfloat16(), weights, velocity


def srgb_to_linear(image: Tensor) -> Tensor:
    level = image.float() / 255
    return torch.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def grey(image: Tensor) -> Tensor:
    red, green, blue = image.unbind(3)
    return (0.299 * red + 0.587 * green + 0.114 * blue).round().byte()


def blend(front: Tensor, back: Tensor, opacity: Tensor) -> Tensor:
    alpha = opacity.float() / 255
    return (front * alpha + back * (1 - alpha)).round().byte()


def heat(x: Tensor) -> Tensor:
    around = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    return x[1:-1, 1:-1] + 0.2 * (around - 4 * x[1:-1, 1:-1])


def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    spread = 0.3 * years.sqrt()
    high = ((spot / strike).log() + 0.095 * years) / spread
    above, below = (0.5 * (1 + (d * math.sqrt(0.5)).erf()) for d in (high, high - spread))
    return spot * above - strike * (-0.05 * years).exp() * below


def haversine(*x: Tensor) -> Tensor:
    north, east = (((x[way + 2] - x[way]) / 2).sin() ** 2 for way in (0, 1))
    return 12742 * (north + x[0].cos() * x[2].cos() * east).sqrt().asin()


def lennard_jones(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    squared = x**2 + y**2 + z**2
    sixth = squared**-3
    return torch.where(squared < 6.25, 4 * (sixth**2 - sixth), 0)


CHAINS: dict[str, Function] = {
    "gelu_written_out": gelu_written_out,
    "mish": lambda x: x * x.exp().log1p().tanh(),
    "swiglu": lambda gate, x: functional.silu(gate) * x,
    "soft_cap": lambda x: 30 * (x / 30).tanh(),
    "bias_dropout_residual": lambda x, bias, kept, y: torch.where(kept, (x + bias) / 0.9, 0) + y,
    "rotary": lambda x, y, cos, sin: (x * cos - y * sin, x * sin + y * cos),
    "dequantise": lambda x, scale, zero: (x.half() - zero) * scale,
    "focal_loss": focal_loss,
    "adamw": adamw,
    "lion": lion,
    "master_weights": master_weights,
    "to_bytes": lambda x: (x / 0.004).round().clip(0, 255).byte(),
    "srgb_to_linear": srgb_to_linear,
    "standardise": lambda image, mean, std: ((image.float() / 255 - mean) / std).half(),
    "grey": grey,
    "blend": blend,
    "heat": heat,
    "black_scholes": black_scholes,
    "haversine": haversine,
    "lennard_jones": lennard_jones,
}


def peer_ms(case: Case) -> float:
    eager, operands = CHAINS[case["name"]], [draw(x) for x in case["operands"]]
    if not has_our_levels(case, eager(*operands)):
        sys.exit(f"{case['name']} is another formula here than in bench")
    forms = (eager, torch.compile(eager, dynamic=False))
    return min(median_ms(partial(form, *operands), 5) for form in forms)


if __name__ == "__main__":
    sys.exit(report(peer_ms, lambda _: 0.9))
