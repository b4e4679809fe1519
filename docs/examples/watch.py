"""Print the quantiles of a server's current snapshot: watch.py HOST PORT.

First make the classes: protoc -I proto --python_out=. tauline/v1/snapshot.proto
"""

import socket
import sys

from tauline.v1.snapshot_pb2 import Snapshot

with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as connection:
    stream = connection.makefile("rb")
    size, shift, byte = 0, 0, 0x80
    while byte & 0x80:  # The length is a varint.
        byte = stream.read(1)[0]
        size |= (byte & 0x7F) << shift
        shift += 7
    for series in Snapshot.FromString(stream.read(size)).series:
        print(dict(series.key), {quantile.tau: quantile.value for quantile in series.quantiles})
