"""The formulas of `bench --models`, as a user of PyTorch would write them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Tensors = tuple[Tensor, ...]
Formulas = dict[str, Callable[..., Tensor | Tensors]]
FP8 = torch.float8_e4m3fn


def batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, weight, bias, training=True)


def channel_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    last = functional.layer_norm(x.permute(0, 2, 3, 1), weight.shape, weight, bias, 1e-6)
    return last.permute(0, 3, 1, 2)


def collate(*images: Tensor) -> Tensor:
    return torch.stack(images)


def join_channels(*parts: Tensor) -> Tensor:
    return torch.cat(parts, 1)


def dice_loss(x: Tensor, masks: Tensor) -> Tensor:
    shares = x.softmax(1)
    return 1 - 2 * (shares * masks).sum((2, 3)) / (shares + masks).sum((2, 3))


def quantise_u8(x: Tensor) -> Tensors:
    low, high = x.amin((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)
    scale = (high - low) / 255
    return ((x - low) / scale).round().byte(), scale, low


IMAGES: Formulas = {
    "batch_norm": batch_norm,
    "batch_norm_relu": lambda x, w, b: batch_norm(x, w, b).relu(),
    "instance_norm": lambda x, w, b: functional.instance_norm(x, weight=w, bias=b),
    "group_norm_silu": lambda x, w, b: functional.silu(functional.group_norm(x, 32, w, b)),
    "channel_norm": channel_norm,
    "max_pool": lambda x: functional.max_pool2d(x, 2),
    "padded_max_pool": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "average_pool": lambda x: functional.avg_pool2d(x, 2),
    "global_pool": lambda x: x.mean((2, 3)),
    "excite": lambda x, gate: x * gate.sigmoid(),
    "channel_std": lambda x: x.std((0, 2, 3), correction=0),
    "resize_nearest": lambda x: functional.interpolate(x, scale_factor=2),
    "resize_bilinear": lambda x: functional.interpolate(x, (224, 224), mode="bilinear"),
    "collate": collate,
    "join_channels": join_channels,
    "pad_zeros": lambda x: functional.pad(x, (1, 1, 1, 1)),
    "pad_edge": lambda x: functional.pad(x, (3, 3, 3, 3), "replicate"),
    "shift_windows": lambda x: x.roll((-3, -3), (1, 2)),
    "pixel_shuffle": lambda x: functional.pixel_shuffle(x, 2),
    "dice_loss": dice_loss,
    "quantise_u8": quantise_u8,
}


def add_layer_norm(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor) -> Tensors:
    stream = x + y
    return functional.layer_norm(stream, weight.shape, weight, bias), stream


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return x * cos + torch.cat((-b, a), -1) * sin


def distil(*logits: Tensor) -> Tensor:
    student, teacher = ((x.float() * 0.5).log_softmax(-1) for x in logits)
    return (teacher.exp() * (teacher - student)).sum(-1)


def mean_pool(x: Tensor, mask: Tensor) -> Tensor:
    means = (x * mask).sum(1) / mask.sum(1)
    return means / means.norm(dim=1, keepdim=True)


def to_fp8(x: Tensor, axes: tuple[int, ...]) -> Tensors:
    scale = x.float().abs().amax(axes, keepdim=True) / 448
    return (x / scale).to(FP8), scale


def quantise_rows_i8(x: Tensor) -> Tensors:
    scale = x.abs().amax(1, keepdim=True).float() / 127
    return (x / scale).round().to(torch.int8), scale


def dequantise_codes(packed: Tensor, table: Tensor, scales: Tensor) -> Tensor:
    return table[torch.stack((packed >> 4, packed & 15), -1).view(-1, 64).int()] * scales


LANGUAGE: Formulas = {
    "layer_norm": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
    "rms_norm": lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    "add_layer_norm": add_layer_norm,
    "attention_softmax": lambda x: (x * 0.125).softmax(-1),
    "masked_softmax": lambda x, mask: torch.where(mask, x * 0.125, -torch.inf).softmax(-1),
    "bias_gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
    "swiglu": swiglu,
    "rotary": rotary,
    "cross_entropy": functional.cross_entropy,
    "distil": distil,
    "log_probabilities": lambda x, tokens: x.float().log_softmax(-1).gather(-1, tokens),
    "embed": lambda table, tokens, places: functional.embedding(tokens, table) + places,
    "mean_pool": mean_pool,
    "quantise_blocks_fp8": lambda x: to_fp8(x.view(-1, 128), (1,)),
    "quantise_tiles_fp8": lambda x: to_fp8(x.view(-1, 128, 56, 128), (1, 3)),
    "quantise_whole_fp8": lambda x, scale: ((x.float() * scale).to(FP8), x.abs().max()),
    "quantise_rows_i8": quantise_rows_i8,
    "dequantise_codes": dequantise_codes,
    "look_up": lambda table, indices: functional.embedding(indices.long(), table),
}


def offsets(a: Tensor, b: Tensor) -> Tensor:
    return b.unsqueeze(-3) - a.unsqueeze(-2)


def forces(x: Tensor, masses: Tensor) -> Tensor:
    between = offsets(x, x)
    inverse = (between.square().sum(-1, keepdim=True) + 0.01).rsqrt()
    return (between * (inverse**3 * masses)).sum(1)


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    distances = offsets(a, b).square().sum(-1)
    return distances.amin(2).mean(1) + distances.amin(1).mean(1)


def mixture(x: Tensor, means: Tensor, scales: Tensor, weights: Tensor) -> Tensor:
    terms = (offsets(x, means) / scales).square() * -0.5 - scales.log() - 0.5 * math.log(math.tau)
    return (terms.sum(-1) + weights.log_softmax(0)).logsumexp(-1)


def overlaps(a: Tensor, b: Tensor) -> Tensor:
    (a_start, a_size), (b_start, b_size) = a[:, None].chunk(2, -1), b[None].chunk(2, -1)
    sides = (a_start + a_size).minimum(b_start + b_size) - a_start.maximum(b_start)
    shared = sides.relu().prod(-1)
    return (shared / (a_size.prod(-1) + b_size.prod(-1) - shared)).amax(1)


GEOMETRY: Formulas = {
    "nearest_centre": lambda x, centres: offsets(x, centres).square().sum(-1).argmin(-1),
    "forces": forces,
    "chamfer": chamfer,
    "density": lambda x, data: (offsets(x, data).square().sum(-1) * -0.5).exp().mean(-1),
    "mixture": mixture,
    "overlaps": overlaps,
    "cosine": lambda a, b: (a * b).sum(-1) / (a.norm(dim=-1) * b.norm(dim=-1)),
    "column_std": lambda x: x.std(0, correction=0),
    "standardise": lambda x: (x - x.mean(0)) / x.std(0, correction=0),
}

FORMULAS = IMAGES | LANGUAGE | GEOMETRY
