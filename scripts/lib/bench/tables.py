# SPDX-License-Identifier: GPL-2.0
"""The comparisons: their peers, their rows and urbd's targets."""
from dataclasses import dataclass
from typing import Callable

import cluster
import nvme
import peers
import stores
from fio import ROWS
from system import GIB, MIB


@dataclass(frozen=True)
class Peer:
    label: str
    set_up: Callable[[peers.Site], peers.Target]
    stores_data: bool = True


@dataclass(frozen=True)
class Goal:
    label: str
    against: tuple[str, ...]  # the best of these peers, row by row
    ratios: dict[str, float]
    of: str = "urbd"  # the peer that is to reach them


@dataclass(frozen=True)
class Table:
    in_guest: bool
    size: int
    rows: list[str]
    peers: dict[str, Peer]
    goals: list[Goal]
    disk_kind: str = "disk"  # the option of scripts/guest


# Of its own rate without a snapshot
BRANCH_TARGET = 0.9
BASIC_ROWS = ["w1M", "r1M", "rr32", "rr1", "rw32", "wsync"]

TABLES = {
    "native": Table(False, GIB, list(ROWS), {
        "raw": Peer("Raw file", peers.raw_file),
        "null": Peer("nbdkit null", peers.nbdkit_null, False),
        "qcow2": Peer("qcow2", peers.qcow2),
        "subclusters": Peer("qcow2, subclusters", peers.qcow2_subclusters),
        "ceph": Peer("Ceph, one OSD", peers.ceph),
        "urbd": Peer("urbd over NBD", peers.urbd_over_nbd),
    }, [
        Goal("the best qcow2", ("qcow2", "subclusters"),
             {"rr32": 3, "rw32": 3, "rr1": 1.5, "wsync": 1.2, "snapw": 5,
              "clonew": 5}),
        Goal("Ceph", ("ceph",),
             {"rr32": 7, "rw32": 10, "rr1": 5, "wsync": 4, "snapw": 10,
              "clonew": 10}),
        Goal("the raw file", ("raw",), {"r1M": 0.9, "w1M": 0.9}),
    ]),
    "stores": Table(False, GIB, BASIC_ROWS, {
        "one": Peer("One store", stores.one),
        "two": Peer("Two stores", stores.two),
        "urbd": Peer("Two stores, striped", stores.two_striped),
    }, [Goal("one store", ("one",), {})]),
    "ceph": Table(False, 256 * MIB, BASIC_ROWS, {
        "ceph": Peer("librbd", cluster.librbd),
        "urbd": Peer("urbd over NBD", cluster.through_urbd),
        "cache": Peer("The same, with a cache", cluster.with_cache),
    }, [
        Goal("librbd", ("ceph",), dict.fromkeys(BASIC_ROWS, 0.9)),
        Goal("librbd", ("ceph",), {"wsync": 3}, "cache"),
    ]),
    "guest": Table(True, 256 * MIB, [r for r in ROWS if r != "r1M-aged"], {
        "raw": Peer("Raw disk", peers.raw_disk),
        "qcow2": Peer("nbd, qcow2 on ext4", peers.nbd_qcow2),
        "thin": Peer("dm-thin", peers.dm_thin),
        "integrity": Peer("dm-thin on dm-integrity", peers.dm_thin_integrity),
        "urbd": Peer("/dev/urbdN", peers.urbd_device),
    }, [
        Goal("nbd with qcow2", ("qcow2",),
             {"rr32": 2, "rw32": 3, "rr1": 2, "wsync": 2}),
        Goal("dm-thin on dm-integrity", ("integrity",),
             {"rr32": 1.3, "rw32": 1, "rr1": 1, "wsync": 1, "r1M": 1.5,
              "w1M": 2}),
        Goal("dm-thin", ("thin",), {"snapw": 2, "clonew": 2}),
    ]),
    "nvme": Table(True, 64 * MIB, ["w1M", "r1M", "rr32", "rr1", "rw32",
                                   "wsync"], {
        "raw": Peer("Raw /dev/nvmeXnY", nvme.raw_disk),
        "block": Peer("urbd on /dev/nvmeXnY", nvme.block_path),
        "urbd": Peer("urbd on /dev/ngXnY", nvme.passthrough),
    }, [Goal("its block path", ("block",), {})], "nvme"),
    "transport": Table(True, GIB, ["r1M", "rr32", "rr1", "rw32"], {
        "null_blk": Peer("null_blk", peers.null_blk, False),
        "nbd": Peer("nbd, nbdkit null", peers.nbd_null, False),
        "urbd": Peer("urbd map null:1G", peers.urbd_null, False),
    }, [
        Goal("null_blk", ("null_blk",), {"rr32": 0.95, "rw32": 0.9}),
        Goal("nbd", ("nbd",), {"rr1": 4.5, "r1M": 4.5}),
    ]),
}
