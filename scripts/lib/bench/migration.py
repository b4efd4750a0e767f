# SPDX-License-Identifier: GPL-2.0
"""Each kind of migration from prepare to commit, beside rbd's own."""
import argparse
import os
from pathlib import Path
from statistics import median

from peers import Ceph, Site, Urbd
from report import markdown, number
from scenarios import fresh_store
from system import GIB, MIB, progress, stopwatch

# An image's size, and the data that is spread evenly over it.
MOVED = {"small": (16 * MIB, 16 * MIB), "dense": (GIB, GIB),
         "sparse": (64 * GIB, 256 * MIB)}
PIECE = 4 * MIB


def make_source(path: Path, size: int, data: int) -> None:
    with path.open("wb") as file:
        file.truncate(size)
        for offset in range(0, size, size // data * PIECE):
            file.seek(offset)
            file.write(os.urandom(PIECE))
        file.flush()
        os.fsync(file.fileno())


def migrate(system: Urbd | Ceph, *ends: object) -> float:
    """In milliseconds. The last of `ends` is the destination."""
    return stopwatch(system.command, "migration", "prepare", *ends) + sum(
        stopwatch(system.command, "migration", step, ends[-1])
        for step in ("execute", "commit"))


def round_trip(urbd: Urbd, ceph: Ceph | None,
               source: Path) -> dict[str, float]:
    times = {"From a raw file": migrate(urbd, "--import-only", source, "a"),
             "To another layout": migrate(urbd, "--object-size=1M", "a", "b")}
    if ceph:
        times["To Ceph"] = migrate(urbd, "--object-size=4M", "b", "ceph:rbd/a")
        times["`rbd migration` within Ceph"] = migrate(ceph, "a", "b")
        times["From Ceph"] = migrate(urbd, "ceph:rbd/b", "b")
        ceph.command("rm", "b")
    urbd.command("rm", "b")
    return times


def migration(args: argparse.Namespace, work: Path) -> str:
    head, source = ["Milliseconds"], work / "source"
    table: dict[str, list[str]] = {}
    with fresh_store(args, work, 3 * GIB) as urbd:
        site = Site(work / "ceph", urbd.site.disk, GIB, [], urbd.site.stack)
        ceph = Ceph(site, 4 * GIB) if "ceph" in args.peers else None
        for row in args.rows:
            size, data = MOVED[row]
            progress(f"Migrating the {row} image")
            make_source(source, size, data)
            trips = [round_trip(urbd, ceph, source)
                     for _ in range(args.rounds)]
            head.append(f"{data // MIB} MiB in {size // MIB} MiB")
            for kind in trips[0]:
                table.setdefault(kind, [kind]).append(
                    number(median(trip[kind] for trip in trips)))
    return markdown(head, list(table.values()))
