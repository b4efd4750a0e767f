#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Kills the daemon, or the command, in the midst of each line of commands.txt.

Usage: kill.py SEED ROUNDS, in an empty folder. Even seeds kill the daemon, and
odd ones the command.

A first run, undisturbed, notes what each line makes of the store and when it
calls the daemon. Each later run kills at a random moment after each call that
may change something. The store must then be as before the line or as after it,
and as after it if the command succeeded. A line that starts with "steps" is
several changes: it may stop between them, and must finish when run again.
"""
import json
import os
import random
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Any, NamedTuple, Optional

from state import Changing, Viewer

RUN_DIR = Path(os.environ["URBD_RUN_DIR"])
RELAY_DIR = RUN_DIR.with_name("relay")
PATIENCE = 60  # seconds, for a change that was cut off to end
viewer = Viewer(RUN_DIR)


class Step(NamedTuple):
    line: str
    spans: list[float]  # from each changing call to the next, or to the end
    after: Any


class Daemon:
    def __init__(self) -> None:
        for name in "store", "second":
            Path(name).unlink(missing_ok=True)
            subprocess.run(f"urbd store create {name} --size 256M".split(),
                           check=True, stdout=subprocess.DEVNULL)
        self.start()

    def start(self) -> None:
        subprocess.run("urbdd --store store --daemon".split(), check=True,
                       stderr=open("daemon.log", "a"))
        self.handle = os.pidfd_open(int((RUN_DIR / "urbdd.pid").read_text()))

    def end(self, how: signal.Signals) -> None:
        signal.pidfd_send_signal(self.handle, how)
        select.select([self.handle], [], [])
        os.close(self.handle)

    def check(self) -> None:
        self.end(signal.SIGTERM)
        subprocess.run("urbd store check store --no-progress".split(),
                       check=True, stdout=subprocess.DEVNULL)


class Relay:
    """Runs a command whose calls pass through here, and so can be timed."""

    def __init__(self, line: str) -> None:
        (RELAY_DIR / "control.sock").unlink(missing_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(RELAY_DIR / "control.sock"))
        self.listener.listen()
        self.peers: dict[socket.socket, socket.socket] = {}
        self.calls: list[float] = []
        self.last_reply = 0.0
        words = shlex.split(viewer.fill_in(line.removeprefix("steps ")))
        self.command = subprocess.Popen(
            ["urbd", *words],
            env=os.environ | {"URBD_RUN_DIR": str(RELAY_DIR)},
            stdout=subprocess.DEVNULL, stderr=open("said", "w"))
        self.exit = os.pidfd_open(self.command.pid)

    def accept(self) -> None:
        near, far = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
        self.peers |= {near: far, far: near}
        with suppress(OSError):
            far.connect(str(RUN_DIR / "control.sock"))

    def forward(self, source: socket.socket) -> None:
        with suppress(OSError):
            if data := source.recv(1 << 20):
                self.peers[source].sendall(data)
                method = re.match(rb'{"method":"(.*?)"', data)
                if not method:
                    self.last_reply = time.monotonic()
                elif not re.search(rb"List|Get|Diff|Children", method[1]):
                    self.calls.append(time.monotonic())
                return
        for end in source, self.peers[source]:
            del self.peers[end]
            end.close()

    def run(self, call: Optional[int] = None, delay: float = 0) -> None:
        """Until the command ends, or for so long after that call."""
        while True:
            left = None
            if call is not None and call < len(self.calls):
                left = self.calls[call] + delay - time.monotonic()
                if left <= 0:
                    return
            ready = select.select([self.exit, self.listener, *self.peers],
                                  [], [], left)[0]
            if self.exit in ready:
                return
            if self.listener in ready:
                self.accept()
            for source in ready:
                if source in self.peers:
                    self.forward(source)

    def finish(self) -> int:
        self.run()
        os.close(self.exit)
        self.listener.close()
        for end in self.peers:
            end.close()
        return self.command.wait()


def make_inputs() -> None:
    """A raw file, a diff from its snapshot "one", and a format 2 stream."""
    Path("data").write_bytes(random.Random(0).randbytes(256 << 10))
    daemon = Daemon()
    subprocess.run("""
        urbd import data a && urbd resize a --size 512K &&
        urbd snap create a@one && urbd image-meta set a key value &&
        urbd bench a --io-type write --io-total 64K --io-pattern rand &&
        urbd snap create a@two &&
        urbd export-diff a@two --from-snap one diff &&
        urbd export a stream --export-format 2
        """, shell=True, check=True, capture_output=True)
    daemon.end(signal.SIGTERM)


def state_at_rest() -> Any:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return viewer.state()
        except Changing:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def rehearse(lines: list[str]) -> tuple[Any, list[Step]]:
    daemon, steps = Daemon(), []
    first = last = viewer.state()
    for line in lines:
        relay = Relay(line)
        if relay.finish():
            sys.exit(f"{line}: {Path('said').read_text()}")
        before, last = last, state_at_rest()
        if before == last:
            sys.exit(f"{line}: it changes nothing that is compared")
        marks = [*relay.calls, relay.last_reply]
        spans = [b - a for a, b in zip(marks, marks[1:])]
        steps.append(Step(line, spans, last))
    daemon.check()
    return first, steps


def settle(line: str, allowed: list[Any], again: bool = False) -> Any:
    """The daemon may still be at work on what the killed command began, and so
    may refuse the command that is run again."""
    deadline = time.monotonic() + PATIENCE
    while True:
        again = again and bool(Relay(line).finish())
        if (state := state_at_rest()) in allowed:
            return state
        if time.monotonic() > deadline:
            after, found = (json.dumps(each, indent=1).splitlines()
                            for each in (allowed[-1], state))
            print(*unified_diff(after, found, lineterm=""), sep="\n")
            sys.exit(f"{line}: left the store neither as before nor as after")
        time.sleep(0.1)


def disturb(daemon: Daemon, victim: str, step: Step, before: Any) -> int:
    """Takes the store to the step's end, and gives the number of kills."""
    for call, span in enumerate(step.spans):
        relay = Relay(step.line)
        relay.run(call, random.uniform(0, 1.2 * span))
        if victim == "daemon":
            daemon.end(signal.SIGKILL)
        else:
            relay.command.kill()
        succeeded = not relay.finish()
        if victim == "daemon":
            daemon.start()
        if succeeded or not step.line.startswith("steps "):
            allowed = [step.after] if succeeded else [before, step.after]
            if settle(step.line, allowed) == step.after:
                return call + 1
    settle(step.line, [step.after], again=True)
    return len(step.spans)


def main() -> None:
    seed, rounds = int(sys.argv[1]), int(sys.argv[2])
    text = Path(__file__).with_name("commands.txt").read_text()
    RELAY_DIR.mkdir()
    (RELAY_DIR / "nbd.sock").symlink_to(RUN_DIR / "nbd.sock")
    make_inputs()
    first, steps = rehearse(re.findall(r"^[^#\n].*", text, re.M))
    for turn in range(seed, seed + rounds):
        victim = "command" if turn % 2 else "daemon"
        print(f"seed {turn}: killing the {victim}", flush=True)
        random.seed(turn)
        daemon = Daemon()
        befores = [first, *(step.after for step in steps)]
        kills = sum(disturb(daemon, victim, step, before)
                    for step, before in zip(steps, befores))
        daemon.check()
        print(f"{kills} kills in {len(steps)} commands")


if __name__ == "__main__":
    main()
