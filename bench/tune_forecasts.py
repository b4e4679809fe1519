#!/usr/bin/env python3
"""Choose the combination's constants on half of some series, and score them on the other half.

    bench/tune_forecasts.py DATA_DIR [--rounds N] [--build DIR]

DATA_DIR holds `time,value` CSV files, which may be gzipped, and reference.json, whose "naive" gives
the pinball loss of the best naive rule by file and level. The first, third and so on of those files
are for choosing. A round tries each constant larger and smaller; with no rounds it only scores.
It prints the changes to make in engine/estimators/combination/constants.hpp.
"""

import argparse
import csv
import gzip
import json
import os
import re
import statistics
import subprocess
import tempfile
from array import array
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONSTANTS = Path("estimators/combination/constants.hpp")
DECLARATION = re.compile(r"inline constexpr double (\w+) = ([^;]+);")
TAUS = (0.1, 0.5, 0.9, 0.99)
STEP = 1.7
LEAST_GAIN = 0.001  # A smaller one is taken for noise.
TOLERATED_RATIO, RATIO_PENALTY = 1.03, 2.0

# Each argument is a file of doubles: the spacing, then the times, then the values. For each, it
# prints the mean loss of each level after the first tenth of the records.
DRIVER = """
#include <cstdio>
#include <filesystem>
#include <fstream>
#include "tauline/forecaster.hpp"
int main(int count, char** paths) {
  using namespace tauline;
  const std::vector<double> taus = {TAUS};
  for (const char* path : std::span(paths + 1, paths + count)) {
    std::vector<double> data(std::filesystem::file_size(path) / sizeof(double));
    std::ifstream(path).read(reinterpret_cast<char*>(data.data()), data.size() * sizeof(double));
    const std::size_t n = data.size() / 2, levels = taus.size();
    const auto times = std::span(data).subspan(1, n), y = std::span(data).last(n);
    std::vector<double> linear(n * levels), losses(levels);
    Forecaster forecaster(0, taus);
    forecaster.add(Rows::by_row({}, y.first(8)));
    detail::Combination combination(taus, forecaster.bounds());
    combination.set_spacing(data[0]);
    forecaster.add(Rows::by_row({}, y.subspan(8)), std::span(linear).subspan(8 * levels));
    detail::Combination::Forecast forecast;
    for (std::size_t i = 8; i < n; ++i) {
      combination.forecast(times[i], std::span(linear).subspan(i * levels, levels), forecast);
      combination.learn(forecast, y[i], 1);
      for (std::size_t l = 0; l < levels && i >= n / 10; ++l)
        losses[l] += pinball_loss(y[i] - forecast.levels[l], taus[l]);
    }
    for (const double loss : losses) std::printf("%.17g ", loss / (n - n / 10));
  }
}
"""


@dataclass(frozen=True)
class Series:
    path: Path
    naive_losses: list[float]


def seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        time = datetime.fromisoformat(text)
        return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()


def convert(folder: Path, scratch: Path) -> list[Series]:
    """Write each series as the driver reads it."""
    found = []
    for name, losses in json.loads((folder / "reference.json").read_text())["naive"].items():
        raw = (folder / name).read_bytes()
        text = (gzip.decompress(raw) if name.endswith(".gz") else raw).decode()
        _, *rows = csv.reader(text.splitlines())
        times = [seconds(row[0]) for row in rows]
        spacing = statistics.median(b - a for a, b in zip(times, times[1:]))
        path = scratch / f"{name}.doubles"
        path.write_bytes(array("d", [spacing, *times, *(float(row[1]) for row in rows)]).tobytes())
        found.append(Series(path, [losses[str(tau)] for tau in TAUS]))
    return found


def compile_driver(header: str, build: Path, scratch: Path) -> Path:
    """Compile the combination so that it reads its constants from the environment."""
    (scratch / CONSTANTS).parent.mkdir(parents=True)
    tunable = DECLARATION.sub(r'inline const double \1 = std::atof(std::getenv("\1"));', header)
    (scratch / CONSTANTS).write_text(f"#include <cstdlib>\n{tunable}")
    sources = sorted((ROOT / "engine" / CONSTANTS).parent.glob("*.cpp"))
    source, driver = scratch / "driver.cpp", scratch / "driver"
    main = DRIVER.replace("TAUS", ", ".join(map(str, TAUS)))
    source.write_text("".join(f'#include "{path}"\n' for path in sources) + main)
    flags = ["-std=c++23", "-O3", "-march=native", "-fno-math-errno"]
    flags += [f"-I{folder}" for folder in (scratch, ROOT / "engine", ROOT / "include")]
    # The library has the combination too; the driver's comes first.
    libraries = [str(build / "engine/libtauline_estimators.a"), "-lhwy", "-lhwy_contrib"]
    libraries.append("-Wl,--allow-multiple-definition")
    compiler = os.environ.get("CXX", "g++")
    subprocess.run([compiler, *flags, str(source), *libraries, "-o", str(driver)], check=True)
    return driver


def ratios(driver: Path, constants: dict[str, float], series: list[Series]) -> list[float]:
    """The loss of each series and level over the best naive rule's."""
    environment = os.environ | {name: str(value) for name, value in constants.items()}
    printed = subprocess.check_output([driver, *(each.path for each in series)], env=environment)
    naive = [loss for each in series for loss in each.naive_losses]
    return [float(own) / loss for own, loss in zip(printed.split(), naive, strict=True)]


def cost(found: list[float]) -> float:
    excess = statistics.fmean(max(ratio - TOLERATED_RATIO, 0) for ratio in found)
    return statistics.geometric_mean(found) + RATIO_PENALTY * excess


def improve(driver: Path, constants: dict[str, float], series: list[Series]) -> dict[str, float]:
    """One round of coordinate descent."""
    best = cost(ratios(driver, constants, series))
    for name, value in constants.items():
        for factor in (STEP, 1 / STEP):
            candidate = constants | {name: float(f"{value * factor:.2g}")}
            if value < 1 <= candidate[name] and name.endswith(("Rate", "Share")):
                continue
            if (own := cost(ratios(driver, candidate, series))) < best - LEAST_GAIN:
                best, constants = own, candidate
                print(f"{name} = {candidate[name]:g}: cost {best:.4f}", flush=True)
                break
    return constants


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=0)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    header = (ROOT / "engine" / CONSTANTS).read_text()
    constants = {name: float(value) for name, value in DECLARATION.findall(header)}
    with tempfile.TemporaryDirectory() as scratch:
        series = convert(arguments.data, Path(scratch))
        driver = compile_driver(header, arguments.build, Path(scratch))
        for _ in range(arguments.rounds):
            constants = improve(driver, constants, series[::2])
        for label, half in (("chosen on", series[::2]), ("held out", series[1::2])):
            found = ratios(driver, constants, half)
            mean = statistics.geometric_mean(found)
            print(f"{label}: {len(half)} series, mean {mean:.3f}, worst {max(found):.2f}")


if __name__ == "__main__":
    main()
