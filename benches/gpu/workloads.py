"""The benchmark workloads, timed on the peers: PyTorch eager, torch.compile and CuPy.

Usage: python3 workloads.py [RESULT.json]      (needs an NVIDIA GPU)

Each row is the median of device-event timings on random data, in milliseconds.
`bytes` counts each input read once and the output written once. Eager PyTorch and CuPy
write into a ready output where they can; compiled PyTorch takes one from its cache.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import cupyx.scipy.special as cupy_special
import torch
from torch import Tensor

SIDE = 16384
N = SIDE * SIDE
HEAVY = 1 << 24
F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64

Function = Callable[..., Any]
Row = dict[str, float]


def uniform(
    shape: int | tuple[int, ...], dtype: torch.dtype, low: float = 0.5, high: float = 3.5
) -> Tensor:
    return torch.empty(shape, device="cuda", dtype=F32).uniform_(low, high).to(dtype)


def median_ms(run: Callable[[], object], repeats: int = 15) -> float:
    times: list[float] = []
    for _ in range(repeats + 2):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        run()  # keeps the queue full, so that launch latency stays out of the timing
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return statistics.median(times[2:])


def chain(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return (x * y + z).trunc() * x + y


def normalise(x: Tensor, mean: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return ((x - mean) * scale + bias).clamp_min(0) ** 1.7


def maps() -> Iterator[tuple[str, Function, Function | None, list[Any]]]:
    """Yields (name, torch function, CuPy function or None, inputs)."""
    square, image = (SIDE, SIDE), (256, 256, 56, 56)
    for tag, t in (("f32", F32), ("f16", F16), ("f64", F64)):
        yield f"trunc_{tag}", torch.trunc, cupy.trunc, [uniform(N, t, -100, 100)]
        yield f"pow_{tag}", torch.pow, cupy.power, [uniform(N, t), uniform(N, t)]
        yield f"pow_scalar_{tag}", torch.pow, cupy.power, [uniform(N, t), 1.7]
    for tag, t in (("f32", F32), ("f16", F16)):
        add = torch.add, cupy.add
        yield f"add_{tag}", *add, [uniform(N, t), uniform(N, t)]
        yield f"add_row_{tag}", *add, [uniform(square, t), uniform(SIDE, t)]
        yield f"add_col_{tag}", *add, [uniform(square, t), uniform((SIDE, 1), t)]
        yield f"add_outer_{tag}", *add, [uniform((SIDE, 1), t), uniform(SIDE, t)]
        yield f"add_inner3_{tag}", *add, [uniform((N // 4, 3), t), uniform(3, t)]
        yield f"add_transposed_{tag}", *add, [uniform(square, t), uniform(square, t).t()]
        yield f"add_unaligned_{tag}", *add, [uniform(N, t)[1:], uniform(N, t)[:-1]]
        channel = [uniform(image, t), uniform((256, 1, 1), t)]
        yield f"pow_channel_{tag}", torch.pow, cupy.power, channel
    for name in ("exp", "log", "sin"):
        yield f"{name}_f32", getattr(torch, name), getattr(cupy, name), [uniform(N, F32, 0.01, 20)]
    yield "tanh_f16", torch.tanh, cupy.tanh, [uniform(N, F16, -4, 4)]
    yield "sigmoid_f16", torch.sigmoid, cupy_special.expit, [uniform(N, F16, -8, 8)]
    yield "erf_f16", torch.erf, cupy_special.erf, [uniform(N, F16, -3, 3)]
    yield "add_mixed_f16_f32", torch.add, cupy.add, [uniform(N, F16), uniform(N, F32)]
    for tag, t in (("f32", F32), ("f64", F64)):
        pair = [uniform(HEAVY, t, 1.1, 10), uniform(HEAVY, t, 0.1, 10)]
        yield f"zeta_{tag}", torch.special.zeta, cupy_special.zeta, pair
        pair = [uniform(HEAVY, t, 0.1, 30), uniform(HEAVY, t, 0.1, 30)]
        yield f"igamma_{tag}", torch.special.gammainc, cupy_special.gammainc, pair
    yield "chain5_f32", chain, None, [uniform(N, F32) for _ in range(3)]
    statistics_ = [uniform((256, 1, 1), BF16) for _ in range(3)]
    yield "normalise_bf16", normalise, None, [uniform(image, BF16), *statistics_]


def fills() -> Iterator[tuple[str, Tensor, Function]]:
    """Yields (name, output, function that fills it)."""
    for tag, t in (("f32", F32), ("bf16", BF16), ("f64", F64)):
        out = torch.empty(N, device="cuda", dtype=t)
        yield f"constant_{tag}", out, lambda o: o.fill_(1.5)
        yield f"uniform_{tag}", out, lambda o: o.uniform_(-1, 1)
        yield f"gaussian_{tag}", out, lambda o: o.normal_()
    out = torch.empty(N, device="cuda", dtype=torch.int32)
    yield "uniform_int_i32", out, lambda o: o.random_(0, 1000)
    out = torch.empty(N, device="cuda", dtype=F32)
    yield "range_f32", out, lambda o: torch.arange(N, out=o)
    yield "diagonal_f32", out.view(SIDE, SIDE), lambda o: torch.eye(SIDE, out=o)


def time_map(on_torch: Function, on_cupy: Function | None, inputs: list[Any]) -> Row:
    out = on_torch(*inputs)
    tensors = [x for x in inputs if torch.is_tensor(x)]
    row: Row = {"bytes": sum(x.nbytes for x in [out, *tensors])}
    into = {"out": out} if on_cupy else {}
    row["torch"] = median_ms(lambda: on_torch(*inputs, **into))
    torch.compiler.reset()
    compiled = torch.compile(lambda *xs: on_torch(*xs), dynamic=False)
    began = time.perf_counter()
    compiled(*inputs)
    row["compile_first_call_s"] = time.perf_counter() - began
    row["compiled"] = median_ms(lambda: compiled(*inputs))
    if on_cupy:
        arrays = [cupy.from_dlpack(x) if torch.is_tensor(x) else x for x in inputs]
        target = cupy.from_dlpack(out)
        row["cupy"] = median_ms(lambda: on_cupy(*arrays, out=target))
    return row


def per_call_us(run: Callable[[], object], calls: int) -> float:
    run()
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(calls):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / calls * 1e6


def small_call_us() -> float:
    x, y, out = (uniform(1024, F32) for _ in range(3))
    return per_call_us(partial(torch.add, x, y, out=out), 5000)


def rows() -> Iterator[tuple[str, Row]]:
    source = uniform(N, F32)
    target = torch.empty_like(source)
    yield "copy_f32", {"bytes": 8 * N, "torch": median_ms(lambda: target.copy_(source))}
    for name, out, fill in fills():
        yield name, {"bytes": out.nbytes, "torch": median_ms(partial(fill, out))}
    for name, on_torch, on_cupy, inputs in maps():
        yield name, time_map(on_torch, on_cupy, inputs)


def main() -> None:
    result: dict[str, Any] = {
        "device": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "rows": {},
    }
    result["small_call_us"] = small_call_us()
    print(result["device"], f"small call {result['small_call_us']:.2f} us", flush=True)
    for name, row in rows():
        result["rows"][name] = row
        peers = {peer: row[peer] for peer in ("torch", "compiled", "cupy") if peer in row}
        times = " ".join(f"{peer} {ms:.3f}" for peer, ms in peers.items())
        rate = row["bytes"] / min(peers.values()) / 1e6
        print(f"{name:22} best {rate:5.0f} GB/s  {times}", flush=True)
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
