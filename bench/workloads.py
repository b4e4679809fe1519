"""The simulated records of the end-to-end benchmark, in each format."""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
NAMES = ["y", *(f"x{j}" for j in range(10))]


def table(rows: int) -> Any:
    """Return y and ten normal predictors; the noise is Student's t with 3 degrees of freedom."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, len(NAMES) - 1))
    return np.column_stack([x.sum(axis=1) + rng.standard_t(3, rows), x]).round(6)


def write_csv(path: Path, values: Any, keys: int) -> None:
    """Add a time, 1,000 records a second, and a key that takes its values in turn."""
    index = np.arange(len(values))
    columns = np.column_stack([values, 1704067200 + index // 1000, index % keys])
    header = ",".join([*NAMES, "time", "key"])
    np.savetxt(path, columns, "%.6f," * len(NAMES) + "%d,k%d", header=header, comments="")


def write_plain_csv(path: Path, values: Any) -> None:
    np.savetxt(path, values, "%.6f", ",", header=",".join(NAMES), comments="")


def write_json_lines(path: Path, values: Any) -> None:
    np.savetxt(path, values, "{" + ",".join(f'"{name}":%.6f' for name in NAMES) + "}")


def write_vowpal_wabbit(path: Path, values: Any) -> None:
    np.savetxt(path, values, "%.6f |" + "".join(f" {name}:%.6f" for name in NAMES[1:]))


def write_protobuf(path: Path, values: Any) -> None:
    protoc = ["protoc", f"-I{ROOT}/proto", f"--python_out={path.parent}"]
    subprocess.run([*protoc, "tauline/v1/ingest.proto"], check=True)
    sys.path.insert(0, str(path.parent))
    ingest = importlib.import_module("tauline.v1.ingest_pb2")
    varint = importlib.import_module("google.protobuf.internal.encoder")._VarintBytes
    with path.open("wb") as file:
        file.write(b"\x89TL1")
        for first in range(0, len(values), 2048):
            frame = ingest.Frame()
            for name, column in zip(NAMES, values[first : first + 2048].T):
                frame.batch.columns.add(name=name, numbers=column.tolist())
            file.write(varint(frame.ByteSize()) + frame.SerializeToString())
