"""The simulated records of the end-to-end benchmarks, in each format."""

import functools
import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
START = 1704067200


def names(predictors: int = 10) -> list[str]:
    return ["y", *(f"x{j}" for j in range(predictors))]


def model(predictors: int) -> list[str]:
    return ["--y", "y", "--x", ",".join(names(predictors)[1:])]


def table(rows: int, predictors: int = 10) -> Any:
    """Return y and normal predictors; the noise is Student's t with 3 degrees of freedom."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, predictors))
    return np.column_stack([x.sum(axis=1) + rng.standard_t(3, rows), x])


def curved_table(rows: int) -> Any:
    """Return the same with a y that bends, and in which two predictors interact."""
    values = table(rows)
    x = values[:, 1:]
    values[:, 0] += 2 * np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + 2 * x[:, 2] * x[:, 3]
    return values


def times(rows: int) -> Any:
    """Return seconds since 1970, at 1,000 records a second."""
    return START + np.arange(rows) // 1000


def write_csv(path: Path, rows: int, predictors: int = 10, spelling: str = "%.6f") -> None:
    header = ",".join(names(predictors))
    np.savetxt(path, table(rows, predictors), spelling, ",", header=header, comments="")


def write_curved_csv(path: Path, rows: int) -> None:
    np.savetxt(path, curved_table(rows), "%.6f", ",", header=",".join(names()), comments="")


def write_long_csv(path: Path, rows: int) -> None:
    write_csv(path, rows, spelling="%.17g")


def write_keyed_csv(path: Path, rows: int, keys: int, seed: int = 0) -> None:
    """Give every key as many records, in random order."""
    key = np.random.default_rng(seed).permutation(rows) % keys
    columns = np.column_stack([table(rows), times(rows), key])
    header = ",".join([*names(), "time", "key"])
    np.savetxt(path, columns, "%.6f," * len(names()) + "%d,k%d", header=header, comments="")


def write_json_lines(path: Path, rows: int) -> None:
    np.savetxt(path, table(rows), "{" + ",".join(f'"{name}":%.6f' for name in names()) + "}")


def write_line_protocol(path: Path, rows: int) -> None:
    fields = ",".join(f"{name}=%.6f" for name in names())
    np.savetxt(path, np.column_stack([table(rows), times(rows)]), f"m {fields} %d000000000")


def write_vowpal_wabbit(path: Path, rows: int) -> None:
    np.savetxt(path, table(rows), "%.6f |" + "".join(f" {name}:%.6f" for name in names()[1:]))


@functools.cache
def schema(name: str, folder: Path) -> Any:
    subprocess.run(
        ["protoc", f"-I{ROOT}/proto", f"--python_out={folder}", f"tauline/v1/{name}.proto"],
        check=True,
    )
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    return importlib.import_module(f"tauline.v1.{name}_pb2")


def write_protobuf(path: Path, rows: int) -> None:
    values = table(rows).round(6)
    varint = importlib.import_module("google.protobuf.internal.encoder")._VarintBytes
    with path.open("wb") as file:
        file.write(b"\x89TL1")
        for first in range(0, rows, 2048):
            frame = schema("ingest", path.parent).Frame()
            for name, column in zip(names(), values[first : first + 2048].T):
                frame.batch.columns.add(name=name, numbers=column.tolist())
            file.write(varint(frame.ByteSize()) + frame.SerializeToString())
