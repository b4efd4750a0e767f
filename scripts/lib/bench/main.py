# SPDX-License-Identifier: GPL-2.0
"""Times urbd and its peers with fio, in turns, and prints medians and ratios.

A table that runs with all its peers and rows, the default time and no --set is
also written to docs/performance.md, which describes the method.
"""
import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from aged import STEADY_PEERS, TARGETS, aged, steady
from commands import POOL_SIZES, commands
from measure import Samples, measure
from memory import RATE_TARGETS, SHAPES, memory
from migration import MOVED, migration
from mirror import PIECES, mirror
from peers import DISK_SIZE
from scale import SIZES, scale
from scenarios import many_images, restart
from snapshots import MEASUREMENTS, snapshots
from system import TOP, Failure, describe_machine, prewrite, progress, run
from tables import TABLES

SECONDS = 1
LARGE_GIB = 10
ROUNDS = 3
# The tables that are not comparisons by fio: their function, rows and peers.
SCENARIOS = {"images": (many_images, ["rr32", "rw32"], ["urbd"]),
             "restart": (restart, ["small", "large"], ["urbd"]),
             "scale": (scale, list(SIZES), ["urbd"]),
             "aged": (aged, list(TARGETS), ["urbd"]),
             "steady": (steady, ["rw32"], [*STEADY_PEERS, "urbd"]),
             "memory": (memory, list(RATE_TARGETS), list(SHAPES)),
             "commands": (commands, list(POOL_SIZES), ["urbd", "ceph"]),
             "migration": (migration, list(MOVED), ["urbd", "ceph"]),
             "mirror": (mirror, list(PIECES), ["urbd", "ceph"]),
             "snapshots": (snapshots, list(MEASUREMENTS), ["urbd", "ceph"])}
NAMES = [*TABLES, *SCENARIOS]


def choices(name: str) -> dict[str, list[str]]:
    if name in TABLES:
        return {"rows": TABLES[name].rows, "peers": list(TABLES[name].peers)}
    return {"rows": SCENARIOS[name][1], "peers": SCENARIOS[name][2]}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="tables:\n" + "".join(
            f"  {name:10} rows:  {','.join(choices(name)['rows'])}\n"
            f"  {'':10} peers: {','.join(choices(name)['peers'])}\n"
            for name in NAMES))
    add = parser.add_argument
    add("tables", nargs="*", metavar="TABLE", help="default: all")
    add("--rows", metavar="A,B", help="default: all")
    add("--peers", metavar="A,B", help="default: all")
    add("--seconds", type=float, default=SECONDS,
        help="of each sample (%(default)s)")
    add("--rounds", type=int, default=ROUNDS,
        help="samples of each figure (%(default)s)")
    add("--large", type=int, default=LARGE_GIB, metavar="GIB",
        help="data in the large image of restart and snapshots; "
        "mirror takes two fifths of it, and aged one; "
        "steady writes a minute for each; "
        "memory makes 100,000 writes for each (%(default)s)")
    add("--set", action="append", default=[], metavar="KEY=VALUE",
        help="a setting for urbdd")
    add("--dir", type=Path, default=os.environ.get("TMPDIR", "/var/tmp"),
        help="on the disk to be timed, with 25 GiB free (%(default)s)")
    add("--samples-only", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.seconds >= 0.1 or min(args.rounds, args.large) < 1:
        parser.error("the least is --seconds 0.1, --rounds 1 and --large 1")
    if not args.dir.is_dir():
        parser.error(f"--dir {args.dir} is not a directory")
    return args


def select(args: argparse.Namespace, name: str) -> argparse.Namespace:
    """The arguments for one table, with its rows and peers as lists."""
    if name not in NAMES:
        raise Failure(f"no table '{name}'; choose from {', '.join(NAMES)}")
    chosen = argparse.Namespace(**vars(args))
    for kind, known in choices(name).items():
        typed = getattr(args, kind) or ",".join(known)
        wanted = typed.lower().replace(",", " ").split()
        picked = [word for word in known if word.lower() in wanted]
        if not picked or len(picked) != len(set(wanted)):
            raise Failure(f"--{kind} {typed}: the {name} table has "
                          f"{','.join(known)}")
        setattr(chosen, kind, picked)
    return chosen


def is_full(name: str, args: argparse.Namespace) -> bool:
    return ({"rows": args.rows, "peers": args.peers} == choices(name) and
            args.seconds >= SECONDS and args.rounds >= ROUNDS and
            args.large >= LARGE_GIB and not args.set)


def measure_in_guest(name: str, args: argparse.Namespace,
                     work: Path) -> Samples:
    disks = [work / f"disk-{peer}" for peer in args.peers]
    for peer, disk in zip(args.peers, disks):
        disk.touch()
        os.truncate(disk, DISK_SIZE)
        if TABLES[name].peers[peer].stores_data:
            prewrite(disk, DISK_SIZE)
    return json.loads(subprocess.run([
        TOP / "scripts/guest", "--kernel=stock", "--timeout=0",
        *([] if {"urbd", "block"} & {*args.peers} else ["--no-module"]),
        *(f"--{TABLES[name].disk_kind}={disk}" for disk in disks),
        TOP / "scripts/bench", name,
        "--samples-only", f"--rows={','.join(args.rows)}",
        f"--peers={','.join(args.peers)}", f"--seconds={args.seconds}",
        f"--rounds={args.rounds}", *(f"--set={s}" for s in args.set)],
        stdout=subprocess.PIPE, check=True).stdout)


def bench(name: str, args: argparse.Namespace, work: Path) -> None:
    machine, picture = describe_machine(work), ""
    if name in SCENARIOS:
        text = SCENARIOS[name][0](args, work)
    else:
        table = TABLES[name]
        if table.in_guest:
            samples = measure_in_guest(name, args, work)
            text = report.rates(table, samples)
            machine += "; guest " + run(TOP / "scripts/guest", "--describe",
                                        "--kernel=stock").strip()
        else:
            samples = measure(table, args, work)
            text = (f"{report.rates(table, samples)}\n"
                    f"{report.costs(table, samples)}")
        picture = report.chart(table, samples) if is_full(name, args) else ""
    text += (f"\n`scripts/bench {name}`, {args.rounds} x {args.seconds:g} s, "
             f"on {machine}.\n")
    print(f"\n{text}", flush=True)
    if is_full(name, args):
        report.publish(name, text, picture)
        progress(f"Written to {report.DOCUMENT}")


def main() -> None:
    args = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan = {name: select(args, name) for name in args.tables or NAMES}
    if not args.samples_only:
        ceph = ["ceph"] * any("ceph" in a.peers for a in plan.values())
        subprocess.run([TOP / "scripts/install-packages", "bench", *ceph],
                       check=True)
        run("make", "-C", TOP, f"-j{os.cpu_count()}")
    for name, chosen in plan.items():
        with tempfile.TemporaryDirectory(prefix="urbd-bench.",
                                         dir=args.dir.resolve()) as work:
            if args.samples_only:
                print(json.dumps(measure(TABLES[name], chosen, Path(work))))
            else:
                bench(name, chosen, Path(work))


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
