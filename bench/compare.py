"""Time tauline and its peers in one run, and print Markdown tables. bench/run starts it."""

import os
import re
import sys
import tempfile
from pathlib import Path

import cluster
import commands
import library
import serving
from timing import TAULINE, Bench, output

PARTS = {
    "commands": commands.against_peer,
    "features": commands.features,
    "serving": serving.run,
    "cluster": cluster.run,
    "library": library.run,
}


def main() -> None:
    peers, *names = sys.argv[1:]
    if unknown := set(names) - set(PARTS):
        sys.exit(f"bench/run: {', '.join(unknown)} is not one of {', '.join(PARTS)}")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    version, cores = output(TAULINE, "--version").strip(), len(os.sched_getaffinity(0))
    print(f"{version} on {cores} cores of {processor}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or PARTS:
            PARTS[name](Bench(Path(peers), Path(scratch)))


if __name__ == "__main__":
    main()
