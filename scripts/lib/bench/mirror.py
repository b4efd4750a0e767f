# SPDX-License-Identifier: GPL-2.0
"""A mirror's cycle after 1% has changed, beside its first, full copy."""
import argparse
import shlex
from pathlib import Path
from statistics import median

from fio import fio
from measure import fill
from peers import Ceph, Site, Urbd
from report import against_target, markdown, number
from scenarios import fresh_store
from system import GIB, TOP, progress, run, stopwatch

# The size of the pieces in which the changes are scattered.
PIECES = {"1M": 1 << 20, "64k": 64 << 10, "4k": 4 << 10}
TARGET = 10


def add_urbd(urbd: Urbd, work: Path, size: int) -> None:
    store = work / "far.store"
    (work / "far").mkdir()
    far = Urbd(Site(work / "far", store, size, urbd.site.settings,
                    urbd.site.stack), store, size + GIB)
    far.command("mirror", "pool", "enable", "rbd", "image")
    urbd.select()
    urbd.command("mirror", "pool", "peer", "add", "rbd", "peer", "--command",
                 shlex.join(["env", f"URBD_RUN_DIR={far.run_dir}",
                             str(TOP / "build/urbd")]))


def add_ceph(urbd: Urbd, work: Path, size: int) -> None:
    (work / "ceph").mkdir()
    Ceph(Site(work / "ceph", urbd.site.disk, size, [], urbd.site.stack),
         size + 3 * GIB)
    urbd.command("mirror", "pool", "peer", "add", "rbd", "ceph")


PEERS = {"urbd": ("Another urbd, through a pipe", add_urbd),
         "ceph": ("Ceph, one OSD", add_ceph)}


def clock(urbd: Urbd, verb: str) -> float:
    """In milliseconds, until the peer has the snapshot."""
    return stopwatch(urbd.command, "mirror", "image", verb, "disk", "--wait")


def measure(args: argparse.Namespace, work: Path, peer: str) -> list[str]:
    size = -(-args.large * 2 // 5) * GIB
    label, add_peer = PEERS[peer]
    with fresh_store(args, work, size + GIB) as urbd:
        image = urbd.create("disk", size)
        fill(image)
        urbd.command("mirror", "pool", "enable", "rbd", "image")
        add_peer(urbd, work, size)
        progress(f"Copying {size // GIB} GiB to {peer}")
        full = clock(urbd, "enable")
        cells = [f"{label}, {size // GIB} GiB", number(full)]
        for row in args.rows:
            times = []
            for _ in range(args.rounds):
                fio(image | {"rw": "randwrite", "bs": PIECES[row],
                             "iodepth": 8, "io_size": size // 100,
                             "randrepeat": 0, "end_fsync": 1})
                times.append(clock(urbd, "snapshot"))
            cells += [number(median(times)),
                      against_target(full / median(times), TARGET)]
    run("rm", "-f", work / "far.store")
    return cells


def mirror(args: argparse.Namespace, work: Path) -> str:
    head = ["Milliseconds", "Full copy"]
    for row in args.rows:
        head += [f"1% in pieces of {row}", "Ratio (target)"]
    return markdown(head, [measure(args, work, peer) for peer in args.peers])
