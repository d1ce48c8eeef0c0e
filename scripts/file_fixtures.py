"""Writes the files in tests/data/files with NumPy and the safetensors package.

    pip install numpy safetensors ml_dtypes
    python scripts/file_fixtures.py

Most hold `sample`, which tests/api/files/mod.rs builds too.
"""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from safetensors.numpy import save_file

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "data" / "files"

DTYPES: dict[str, DTypeLike] = {
    "bool": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}


def sample(dtype: DTypeLike) -> NDArray[Any]:
    """-5 to 18 in shape [2, 3, 4]. Unsigned types wrap."""
    return np.arange(-5, 19).reshape(2, 3, 4).astype(dtype)


def write_npy() -> None:
    arrays = {name: sample(dtype) for name, dtype in DTYPES.items()} | {
        "big_endian_f16": sample(">f2"),
        "big_endian_i32": sample(">i4"),
        "big_endian_fortran_f64": np.asfortranarray(sample(">f8")),
        "fortran_f32": np.asfortranarray(sample(np.float32)),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.float32),
        "loose_bools": np.array([0, 1, 2, 255], np.uint8).view(np.bool_),
        "complex": np.zeros(2, np.complex64),
        "date": np.zeros(2, "M8[s]"),
        "object": np.array([None]),
        "structured": np.zeros(2, [("a", "<f4"), ("b", "<i2", (2,))]),
        "text": np.array(["ab"]),
    }
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
    for major in (2, 3):
        with (FOLDER / f"version_{major}_f32.npy").open("wb") as file:
            np.lib.format.write_array(file, sample(np.float32), (major, 0))


def write_safetensors() -> None:
    tensors = {name: sample(dtype) for name, dtype in DTYPES.items()} | {
        "bf16": sample(ml_dtypes.bfloat16),
        "f8e4m3": sample(ml_dtypes.float8_e4m3fn),
        "f8e5m2": sample(ml_dtypes.float8_e5m2),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.float32),
        "loose_bools": np.array([0, 1, 2, 255], np.uint8).view(np.bool_),
    }
    save_file(tensors, FOLDER / "all.safetensors", {"format": "pt"})
    mixed = {"f32": sample(np.float32), "quantised": sample(ml_dtypes.float8_e8m0fnu)}
    save_file(mixed, FOLDER / "float8.safetensors")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_npy()
    write_safetensors()
