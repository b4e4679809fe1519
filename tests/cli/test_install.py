"""Uses the build as its users do: outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import ENGEL, ROOT, TAULINE

BUILD = Path(TAULINE).parent
NO_ENGINE = [
    f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
    for name in ("absl", "fmt", "Protobuf", "simdjson", "ZLIB", "zstd", "FastFloat")
]
MEDIAN = """#include <iostream>
#include <tauline/quantile_sketch.hpp>
int main() {
  tauline::QuantileSketch sketch;
  for (double value : {3, 1, 2}) sketch.add(value);
  std::cout << sketch.quantile(0.5)->value;
}"""


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run(folder, finding, source, target, *flags):
    (folder / "main.cpp").write_text(source)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 4.4)\nproject(app)\n{finding}\n"
        f"add_executable(app main.cpp)\ntarget_link_libraries(app PRIVATE {target})\n"
    )
    output("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *flags)
    output("cmake", "--build", folder / "build", "--parallel", "2")
    return output(folder / "build/app")


def test_the_package_runs_the_main_job(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("tauline_*.deb")
    assert "libprotobuf32" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    shutil.copy(ENGEL, tmp_path)
    job = ("root/usr/bin/tauline", "replay", "engel.csv", "--y", "y", "--x", "income")
    assert "0.560181" in output(*job, cwd=tmp_path)
    libraries = output("ldd", tmp_path / "root/usr/bin/tauline")
    assert f"libstdc++.so.6 => {tmp_path}/root/usr/" in libraries
    notices = (tmp_path / "root/usr/share/doc/tauline/THIRD-PARTY-NOTICES").read_text()
    assert "dygraphs" in notices and "Boost Software License" in notices
    unit = (tmp_path / "root/usr/lib/systemd/system/tauline.service").read_text()
    assert "ExecStart=/usr/bin/tauline serve" in unit


def test_a_program_builds_against_the_installed_library(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    source = (ROOT / "docs/examples/estimators.cpp").read_text()
    where = f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"
    printed = build_and_run(
        tmp_path, "find_package(tauline REQUIRED)", source, "tauline::engine", where
    )
    assert "records: 10000" in printed


def test_the_installed_estimators_need_none_of_the_engines_packages(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    flags = (f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix", *NO_ENGINE)
    finding = "find_package(tauline REQUIRED)"
    assert build_and_run(tmp_path, finding, MEDIAN, "tauline::estimators", *flags) == "2"


def test_an_old_compiler_gets_one_sentence(tmp_path):
    old = tmp_path / "c++"
    old.write_text("#!/bin/sh\necho 12.2.0\n")
    old.chmod(0o755)
    done = subprocess.run(
        ROOT / "tools/quickstart", env={**os.environ, "CXX": old}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr == f"tauline needs GCC 16 or later, but {old} is 12.2.0.\n"


def test_a_program_builds_against_a_git_url(tmp_path):
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    finding = (
        "include(FetchContent)\n"
        f"FetchContent_Declare(tauline GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})\n"
        "FetchContent_MakeAvailable(tauline)"
    )
    assert build_and_run(tmp_path, finding, MEDIAN, "tauline::estimators", *NO_ENGINE) == "2"
