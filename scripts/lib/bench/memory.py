# SPDX-License-Identifier: GPL-2.0
"""What a small memory_target costs when the index is far larger."""
import argparse
import contextlib
import json
from pathlib import Path
from statistics import median

from fio import ROWS, Options, fio, timed
from measure import fill
from peers import Urbd
from report import against_target, markdown, number, with_spread
from scenarios import fresh_store
from system import GIB, MIB, bytes_written, peak_memory, progress

MEMORY = 128 * MIB
# For each GiB of --large
SCATTERED_WRITES = 100_000
DENSE_BYTES = 1536 * MIB
# It holds the index of 1.4 GiB. MEMORY alone would take 100 GiB to outgrow.
DENSE_CACHE = 16 * MIB
PEAK_TARGET = 1.25
RATE_TARGETS = {"rr32": 0.4, "rw32": 0.6}
DEVICE_TARGETS = {"rw32": 1.5, "w1M": 1.05}


def at_most(ratio: float, target: float) -> str:
    verdict = "" if ratio <= target else ", **missed**"
    return f"{ratio:.2f}x (at most {target:g}x{verdict})"


def device_bytes(urbd: Urbd, row: str, jobs: list[Options]) -> list[str]:
    """Per byte written, up to the checkpoint that df waits for."""
    before = bytes_written(urbd.pid)
    written = sum(fio(job | ROWS[row].options())[0]["io_bytes"]
                  for job in jobs)
    urbd.command("df")
    ratio = (bytes_written(urbd.pid) - before) / written
    return [f"Device bytes per byte, {row}", "", "",
            at_most(ratio, DEVICE_TARGETS[row])]


def rates(args: argparse.Namespace, urbd: Urbd, row: str, small: Options,
          parts: list[Options]) -> list[str]:
    """One image's checkpoint must not run in the other's time."""
    def rate(job: Options) -> float:
        urbd.command("df")
        return fio(ROWS[row].options() | timed(args.seconds) | job)[0]["iops"]

    missed = [rate(part) for part in parts]
    fio(small | ROWS["r1M"].options())
    cached = [rate(small) for _ in parts]
    return [f"{row}, IOPS", with_spread(missed),
            f"Cached: {with_spread(cached)}",
            against_target(median(missed) / median(cached),
                           RATE_TARGETS[row])]


def sizes(urbd: Urbd) -> list[list[str]]:
    saved = json.loads(urbd.command("perf", "dump"))["rocksdb"]
    peak = peak_memory(urbd.pid)
    return [["Peak memory, MiB", number(peak / MIB),
             f"Target: {MEMORY // MIB}", at_most(peak / MEMORY, PEAK_TARGET)],
            ["RocksDB's tables, MiB", number(saved["table_bytes"] / MIB), "",
             ""]]


@contextlib.contextmanager
def small_daemon(args: argparse.Namespace, work: Path, data: int,
                 *settings: str):
    """Gives the daemon, and a filled image whose index it can cache."""
    chosen = argparse.Namespace(
        set=[f"memory_target={MEMORY}", *settings, *args.set])
    with fresh_store(chosen, work, data * 4 // 3 + 3 * GIB) as urbd:
        small = urbd.create("small", GIB)
        fill(small)
        yield urbd, small


def sparse(args: argparse.Namespace, work: Path) -> list[list[str]]:
    """Each round goes again to the blocks of another part, and to no other."""
    writes = args.large * SCATTERED_WRITES
    with small_daemon(args, work, writes * 4096) as (urbd, small):
        large = urbd.create("large", 1024 * GIB) | {
            "io_size": writes // args.rounds * 4096, "norandommap": 1,
            "randrepeat": 0, "random_generator": "tausworthe64",
            "time_based": 0}
        parts = [large | {"randseed": seed + 1} for seed in range(args.rounds)]
        progress(f"Scattering {writes} writes")
        return [device_bytes(urbd, "w1M", [small]),
                device_bytes(urbd, "rw32", parts),
                *(rates(args, urbd, row, small, parts) for row in args.rows),
                *sizes(urbd)]


def dense(args: argparse.Namespace, work: Path) -> list[list[str]]:
    size = args.large * DENSE_BYTES
    with small_daemon(args, work, size,
                      f"cache_size={DENSE_CACHE}") as (urbd, small):
        large = urbd.create("large", size)
        progress(f"Filling {size // MIB} MiB")
        parts = [large] * args.rounds
        return [device_bytes(urbd, "w1M", [large]),
                device_bytes(urbd, "rw32",
                             [large | timed(args.seconds * args.rounds)]),
                *(rates(args, urbd, row, small, parts) for row in args.rows),
                *sizes(urbd)]


SHAPES = {"sparse": sparse, "dense": dense}


def memory(args: argparse.Namespace, work: Path) -> str:
    return "\n".join(
        markdown([shape.capitalize(), "urbd", "Against", "Ratio (target)"],
                 SHAPES[shape](args, work)) for shape in args.peers)
