# SPDX-License-Identifier: GPL-2.0
"""A store that is nearly full, and has been overwritten at random."""
import argparse
import contextlib
import json
from pathlib import Path
from statistics import median

from fio import ROWS, Options, fio, timed
from measure import fill
from peers import Site, Urbd
from report import against_target, markdown, number, with_spread
from system import GIB, MIB, progress, stopwatch
from tables import TABLES

FULL = 0.85
OVERWRITES = 3
# Of a new store's rate
TARGETS = {"rw32": 0.7, "r1M": 0.5, "defrag": 0.85}
SLOWEST_TARGET = 0.5
STEADY_PEERS = ["qcow2", "ceph"]


def store_size(args: argparse.Namespace) -> int:
    return max(args.large * 200, 256) * MIB


def site_in(args: argparse.Namespace, directory: Path, size: int,
            stack: contextlib.ExitStack) -> Site:
    """Idle time must not mend what is to be measured."""
    directory.mkdir()
    return Site(directory, directory, size, ["defrag_idle_ms=0", *args.set],
                stack)


def aged_store(args: argparse.Namespace, work: Path,
               stack: contextlib.ExitStack) -> tuple[Urbd, Options]:
    size = store_size(args)
    urbd = Urbd(site_in(args, work / "aged", size, stack),
                work / "aged/store", size)
    used = json.loads(urbd.command("df", "--format=json"))["used_bytes"]
    image = urbd.create("aged", int(FULL * size - used) // MIB * MIB)
    progress(f"Filling a store of {size // MIB} MiB, and overwriting it")
    fill(image)
    for _ in range(OVERWRITES):
        fio(image | ROWS["rw32"].options() | {"randrepeat": 0})
    return urbd, image


def aged(args: argparse.Namespace, work: Path) -> str:
    def compare(label: str, key: str, row: str, new: Options) -> list[str]:
        rates: list[list[float]] = [[], []]
        for _ in range(args.rounds):
            for urbd, job, samples in zip((old, young), (image, new), rates):
                [got] = fio(job | ROWS[row].options() | timed(args.seconds))
                samples.append(got["bw_bytes"] / 1e6 if ROWS[row].sequential
                               else got["iops"])
                urbd.select()
                urbd.command("df")  # its checkpoint is not the other's
        return [label, *map(with_spread, rates), against_target(
            median(rates[0]) / median(rates[1]), TARGETS[key])]

    lines = []
    with contextlib.ExitStack() as stack:
        old, image = aged_store(args, work, stack)
        size = int(str(image["size"]))
        young = Urbd(site_in(args, work / "new", size, stack),
                     work / "new/store", 4 * size)
        written, read = (young.create(name, size) for name in ("w", "r"))
        fill(written)
        fill(read)
        if "rw32" in args.rows:
            lines.append(compare("rw32, IOPS", "rw32", "rw32", written))
        if "r1M" in args.rows:
            lines.append(compare("r1M, MB/s", "r1M", "r1M", read))
        if "defrag" in args.rows:
            old.select()
            took = number(stopwatch(old.command, "defrag") / 1000)
            lines.append(compare(f"r1M after a `defrag` of {took} s, MB/s",
                                 "defrag", "r1M", read))
    return markdown(["", "Aged", "New", "Ratio (target)"], lines)


def write_for(job: Options, seconds: int,
              work: Path) -> tuple[list[float], float]:
    """Gives the IOPS of each second, and p99.9 in microseconds."""
    progress(f"Writing for {seconds} s")
    [got] = fio(job | ROWS["rw32"].options() | timed(seconds + 0.5) | {
        "write_iops_log": work / "rate", "log_avg_msec": 1000})
    # fio logs nothing for a second in which nothing completes.
    rates = [0.0] * seconds
    for line in (work / "rate_iops.1.log").read_text().splitlines():
        end, rate = map(int, line.split(",")[:2])
        if 1 <= round(end / 1000) <= seconds and end < seconds * 1000 + 250:
            rates[round(end / 1000) - 1] = rate
    return rates, got["clat_ns"]["percentile"]["99.900000"] / 1000


def steady(args: argparse.Namespace, work: Path) -> str:
    """The peers write for a tenth of the time."""
    seconds = max(round(60 * args.large * args.seconds), 1)
    lines = []
    tails: list[float] = []
    for name in args.peers:
        with contextlib.ExitStack() as stack:
            if name == "urbd":
                label, job = "urbd, aged", aged_store(args, work, stack)[1]
            else:
                peer = TABLES["native"].peers[name]
                site = site_in(args, work / name, GIB, stack)
                label, job = peer.label, peer.set_up(site).options
                job |= {"size": GIB}
                fill(job)
            own = name == "urbd"
            rates, tail = write_for(
                job, seconds if own else max(seconds // 10, 1), work)
        lines.append([
            label, str(len(rates)), number(median(rates)), number(min(rates)),
            against_target(min(rates) / median(rates),
                           SLOWEST_TARGET if own else None), number(tail),
            against_target(min(tails) / tail, 1) if own and tails else ""])
        tails.append(tail)
    return markdown(["rw32", "Seconds", "Median second, IOPS", "Slowest",
                     "Ratio (target)", "p99.9, µs",
                     "The best peer's, as a multiple"], lines)
