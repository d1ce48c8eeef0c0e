"""Reductions, gradients, indexing and layouts, on eager PyTorch, torch.compile and CuPy.

Usage: python3 reductions.py [RESULT.json]      (needs an NVIDIA GPU)

Rows are timed as in workloads.py, but every library takes its outputs from its own memory cache.
"""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import torch
from torch import Tensor
from torch.nn import functional
from workloads import BF16, F16, F32, F64, SIDE, Function, N, Row, median_ms, uniform

IMAGE = (256, 256, 56, 56)
VOCABULARY = 128256
SUMS = {
    "all": ((N,), (0,)),
    "rows": ((SIDE, SIDE), (1,)),
    "rows_64": ((N // 64, 64), (1,)),
    "rows_3": ((N // 4, 3), (1,)),
    "rows_50257": ((N // 50257, 50257), (1,)),
    "rows_few": ((24, N // 32), (1,)),
    "columns": ((SIDE, SIDE), (0,)),
    "columns_48": ((N // 64, 48), (0,)),
    "columns_short": ((8, N // 8), (0,)),
    "channels": (IMAGE, (0, 2, 3)),
}

# The name, the PyTorch function, the CuPy function if there is one, and the inputs.
Workload = tuple[str, Function, Function | None, list[Tensor]]


def signed(shape: int | tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return uniform(shape, dtype, -4, 4)


def rows_of(length: int, dtype: torch.dtype = BF16) -> Tensor:
    return signed((N // length, length), dtype)


def sum_over(axes: tuple[int, ...]) -> Function:
    return lambda x: x.sum(axes)


def reductions() -> Iterator[Workload]:
    for tag, t in (("f32", F32), ("bf16", BF16)):
        for name, (shape, axes) in SUMS.items():
            on_cupy = sum_over(axes) if t == F32 else None
            yield f"sum_{name}_{tag}", sum_over(axes), on_cupy, [signed(shape, t)]
        var_mean = partial(torch.var_mean, dim=(0, 2, 3))
        yield f"var_mean_channels_{tag}", var_mean, None, [signed(IMAGE, t)]
        pair = [signed(N, t), signed(N, t)]
        yield f"squared_error_{tag}", lambda x, y: (x - y).square().mean(), None, pair
        yield f"argmax_vocabulary_{tag}", lambda x: x.argmax(1), None, [rows_of(VOCABULARY, t)]
        yield f"logsumexp_{tag}", lambda x: x.logsumexp(1), None, [rows_of(4096, t)]
    yield "sum_all_f64", torch.sum, cupy.sum, [signed(N, F64)]
    yield "max_all_f16", torch.amax, cupy.max, [signed(N, F16)]
    yield "count_positive_f32", lambda x: (x > 0).sum(), None, [signed(N, F32)]
    pixels = uniform((1024, 512, 512, 3), torch.uint8, 0, 255)
    yield "sum_pixels_u8", sum_over((0, 1, 2)), None, [pixels]


def softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def masked_softmax(x: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, x * 0.125, -torch.inf).softmax(-1)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    stream = x + residual
    return stream, rms_norm(stream, weight)


def quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(1, keepdim=True).float() / 127
    return (x / scale).round().to(torch.int8), scale


def row_programs() -> Iterator[Workload]:
    for length in (128, 1024, 4096, 32768, 50257, 131072):
        yield f"softmax_{length}_bf16", softmax, None, [rows_of(length)]
    yield "softmax_4096_f32", softmax, None, [rows_of(4096, F32)]
    yield "softmax_channels_f32", softmax, None, [signed((48, 21, 512, 512), F32)]
    causal = torch.ones(2048, 2048, dtype=torch.bool, device="cuda").tril()
    yield "softmax_masked_bf16", masked_softmax, None, [signed((64, 2048, 2048), BF16), causal]
    for length in (768, 4096):
        x, weight, bias = rows_of(length), signed(length, BF16), signed(length, BF16)
        yield f"rms_norm_{length}_bf16", rms_norm, None, [x, weight]
        yield f"layer_norm_{length}_bf16", layer_norm, None, [x, weight, bias]
    yield "add_rms_norm_bf16", add_rms_norm, None, [x, rows_of(4096), weight]
    yield "quantise_rows_bf16", quantise, None, [x]


def with_gradients(function: Function) -> Function:
    """From the incoming gradient and the operands: the value, and each operand's gradient."""

    def run(incoming: Tensor, *operands: Tensor) -> tuple[Tensor, ...]:
        if torch.compiler.is_compiling():
            value, pull_back = torch.func.vjp(function, *operands)
            return (value, *pull_back(incoming))
        tracked = [x.detach().requires_grad_() for x in operands]
        value = function(*tracked)
        return (value, *torch.autograd.grad(value, tracked, incoming))

    return run


def gradients() -> Iterator[Workload]:
    power = with_gradients(torch.pow)
    yield "grad_pow_f32", power, None, [uniform(N // 2, F32) for _ in range(3)]
    for tag, t in (("f32", F32), ("bf16", BF16)):
        operands = [uniform(shape, t) for shape in (IMAGE, IMAGE, (256, 1, 1))]
        yield f"grad_pow_channel_{tag}", power, None, operands
    operands = [rows_of(4096), rows_of(4096), signed(4096, BF16)]
    yield "grad_bias_gelu_bf16", with_gradients(lambda x, b: functional.gelu(x + b)), None, operands
    yield "grad_softmax_bf16", with_gradients(softmax), None, operands[:2]
    yield "grad_rms_norm_bf16", with_gradients(rms_norm), None, operands


def indexing() -> Iterator[Workload]:
    def tokens(count: int) -> Tensor:
        return torch.randint(VOCABULARY, (count,), device="cuda")

    table = signed((VOCABULARY, 4096), BF16)
    yield "embedding_bf16", functional.embedding, None, [tokens(65536), table]
    logits = rows_of(VOCABULARY)
    losses = partial(functional.cross_entropy, reduction="none")
    yield "cross_entropy_bf16", losses, None, [logits, tokens(len(logits))]
    parts = [signed((1 << 17, width), BF16) for width in (1024, 501, 523)]
    yield "concat_bf16", lambda *parts: torch.cat(parts, 1), None, parts


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def bias_heads(x: Tensor, bias: Tensor) -> Tensor:
    return (x + bias).view(-1, 1024, 32, 128).transpose(1, 2).contiguous()


def pool(x: Tensor, bias: Tensor) -> Tensor:
    return functional.max_pool2d((x + bias).relu(), 2)


def group_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.group_norm(x, 32, weight, bias)


def quantise_blocks(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().view(-1, 32, 128)
    scale = blocks.abs().amax(-1, keepdim=True) / 448
    return (blocks / scale).to(torch.float8_e4m3fn).flatten(1), scale.squeeze(-1)


def stencil(x: Tensor) -> Tensor:
    u = x.square()
    around = u[:, :-2, 1:-1] + u[:, 2:, 1:-1] + u[:, 1:-1, :-2] + u[:, 1:-1, 2:]
    return around - u[:, 1:-1, 1:-1] * 4


def layouts() -> Iterator[Workload]:
    angles = [signed((1024, 1, 64), BF16) for _ in range(2)]
    yield "rotary_bf16", rotary, None, [signed((64, 1024, 32, 128), BF16), *angles]
    yield "bias_heads_bf16", bias_heads, None, [signed((64, 1024, 4096), BF16), signed(4096, BF16)]
    image = signed(IMAGE, BF16)
    yield "pool_bf16", pool, None, [image, signed((256, 1, 1), BF16)]
    yield "group_norm_bf16", group_norm, None, [image, signed(256, BF16), signed(256, BF16)]
    yield "quantise_blocks_bf16", quantise_blocks, None, [rows_of(4096)]
    yield "stencil_f32", stencil, None, [signed((64, 2048, 2048), F32)]


def time_row(on_torch: Function, on_cupy: Function | None, inputs: list[Tensor]) -> Row:
    results = on_torch(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    row: Row = {"bytes": sum(x.nbytes for x in (*inputs, *results))}
    row["torch"] = median_ms(partial(on_torch, *inputs))
    torch.compiler.reset()
    compiled = torch.compile(lambda *xs: on_torch(*xs), dynamic=False)
    row["compiled"] = median_ms(partial(compiled, *inputs))
    if on_cupy:
        row["cupy"] = median_ms(partial(on_cupy, *map(cupy.from_dlpack, inputs)), 5)
    return row


def main() -> None:
    rows: dict[str, Any] = {}
    for group in (reductions, row_programs, gradients, indexing, layouts):
        for name, on_torch, on_cupy, inputs in group():
            rows[name] = time_row(on_torch, on_cupy, inputs)
            if name == "embedding_bf16":  # only the rows that are taken are read
                rows[name]["bytes"] = 4 * N
            print(name, rows[name], flush=True)
    if len(sys.argv) > 1:
        result = {"device": torch.cuda.get_device_name(), "torch": torch.__version__, "rows": rows}
        Path(sys.argv[1]).write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
