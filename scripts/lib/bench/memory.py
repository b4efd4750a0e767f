# SPDX-License-Identifier: GPL-2.0
"""What a small memory_target costs when the index is far larger."""
import argparse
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
WRITES_PER_GIB = 100_000  # of --large
PEAK_TARGET = 1.25
RATE_TARGETS = {"rr32": 0.4, "rw32": 0.6}
DEVICE_TARGETS = {"rw32": 1.5, "w1M": 1.05}


def at_most(ratio: float, target: float) -> str:
    verdict = "" if ratio <= target else ", **missed**"
    return f"{ratio:.2f}x (at most {target:g}x{verdict})"


def device_bytes(urbd: Urbd, jobs: list[Options]) -> float:
    """Per byte written, up to the checkpoint that df waits for."""
    before = bytes_written(urbd.pid)
    written = sum(fio(job)[0]["io_bytes"] for job in jobs)
    urbd.command("df")
    return (bytes_written(urbd.pid) - before) / written


def rates(args: argparse.Namespace, row: str, small: Options,
          parts: list[Options]) -> list[str]:
    """Each round goes again to the blocks of another part, and to no other."""
    load = ROWS[row].options() | timed(args.seconds)
    missed = []
    for turn, part in enumerate(parts):
        progress(f"Round {turn + 1} {row}")
        missed.append(fio(load | part | {"time_based": 0})[0]["iops"])
    fio(small | ROWS["r1M"].options())
    cached = [fio(small | load)[0]["iops"] for _ in parts]
    return [f"{row}, IOPS", with_spread(missed),
            f"Cached: {with_spread(cached)}",
            against_target(median(missed) / median(cached),
                           RATE_TARGETS[row])]


def memory(args: argparse.Namespace, work: Path) -> str:
    writes = args.large * WRITES_PER_GIB
    small_memory = argparse.Namespace(
        set=[f"memory_target={MEMORY}", *args.set])
    with fresh_store(small_memory, work, writes * 4096 + 3 * GIB) as urbd:
        small = urbd.create("small", GIB)
        large = urbd.create("large", 1024 * GIB) | {
            "io_size": writes // args.rounds * 4096, "norandommap": 1,
            "randrepeat": 0, "random_generator": "tausworthe64"}
        parts = [large | {"randseed": seed + 1} for seed in range(args.rounds)]
        fill(small)
        progress(f"Scattering {writes} writes")
        amplification = {
            row: device_bytes(urbd, [job | ROWS[row].options()
                                     for job in jobs])
            for row, jobs in (("w1M", [small]), ("rw32", parts))}
        lines = [rates(args, row, small, parts) for row in args.rows]
        saved = json.loads(urbd.command("perf", "dump"))["rocksdb"]
        peak = peak_memory(urbd.pid)
    return markdown(["", "urbd", "Against", "Ratio (target)"], [
        ["Peak memory, MiB", number(peak / MIB), f"Target: {MEMORY // MIB}",
         at_most(peak / MEMORY, PEAK_TARGET)],
        *lines,
        *([f"Device bytes per byte, {row}", "", "",
           at_most(amplification[row], most)]
          for row, most in DEVICE_TARGETS.items()),
        ["RocksDB's tables, MiB", number(saved["table_bytes"] / MIB), "", ""]])
