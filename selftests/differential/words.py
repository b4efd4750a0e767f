#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Each command, alias and flag in rbd's help is taken, or refused by name.

Run it with no daemon, so that what is taken does nothing.
"""
import errno
import re
import subprocess
import sys
from typing import Iterator

COMMAND = r"(?m)^    ([a-z-]+(?: [a-z-]+)*)(?: \((.*?)\))?"
FLAG = r"(?m)^  (?:(-\w) \[ )?(--[\w-]+)(?: \])?( arg)?"


def run(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, stdin=subprocess.DEVNULL, text=True,
                          capture_output=True)


def faults_of(name: str, alias: str) -> Iterator[str]:
    ours = run("urbd", "help", *name.split())
    if ours.returncode == errno.EOPNOTSUPP:
        return
    if not ours.stdout.startswith(f"usage: urbd {name}"):
        yield "it is unknown"
        return
    if "\nExample:\n" not in ours.stdout:
        yield "its help has no example"
    alias = alias.replace("...", name.rpartition(" ")[0])
    if alias and run("urbd", "help", *alias.split()).stdout != ours.stdout:
        yield f"'{alias}' is not the same"
    flags = re.findall(FLAG, run("rbd", "help", *name.split()).stdout)
    for short, long, takes_value in flags:
        for flag in (short, long) if short else (long,):
            if re.search(rf"(?m)^ +(-\w, )?{flag}(?![\w-])", ours.stdout):
                continue
            line = [*name.split(), flag, *["1"] * bool(takes_value)]
            if "unrecognised option" in run("urbd", *line).stderr:
                yield f"{flag} is unknown"


def main() -> int:
    commands = re.findall(COMMAND, run("rbd", "help").stdout)
    faults = [f"{name}: {fault}" for name, alias in commands
              for fault in faults_of(name, alias)]
    print(*faults, f"{len(commands)} commands", sep="\n")
    return bool(faults) or len(commands) < 100


if __name__ == "__main__":
    sys.exit(main())
