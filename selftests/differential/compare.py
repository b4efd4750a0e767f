#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Runs a file of command lines with rbd and with urbd, and compares them.

Usage: compare.py recorded|live|record FILE

The pools "rbd" and "other" must be empty. "live" runs both programs. "record"
also keeps rbd's answers beside FILE, and "recorded" takes them from there.

Both must give the same exit code and, on success, the same output, but for
ids, times and spaces at the ends of lines. Besides command lines, as a shell
would split them, FILE has:

  [CODE PHRASE] LINE   differs on purpose: urbd exits with CODE, and
                       docs/differences.md holds PHRASE
  @rbd LINE            runs on one side only, to keep the two in step
  = NAME REGEX         $NAME is what its group finds in the last output
  cmp PATH             the two files that were written are the same
"""
import hashlib
import json
import re
import shlex
import subprocess
import sys
from difflib import unified_diff
from pathlib import Path
from string import Template
from typing import Any, NamedTuple, Optional

DIFFERENCES = Path(__file__).resolve().parents[2] / "docs/differences.md"
MIB = 1 << 20
TIME = r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"
# A time is as wide on both sides, so it leaves the layout to be compared.
MASKS = [(r"(?<![\w-])[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
         (r"((?<=\tid: )|(?<=rbd_data\.))[0-9a-f]+", "ID"),
         (r"(?m)^[0-9a-f]{6,}\b(?! bytes|  +\d)", "ID"),  # in the trash
         (r"<(id|snapshot_id|pool_id|address)>[^<]*", r"<\1>ID"),
         (r"client\.\d+", "CLIENT"),
         (r"\b(127\.0\.0\.1|localhost):0/\d+", "ADDRESS")]
SNAP_ID = r"(?m)^ *\d+  (?=\S)"
ID_KEYS = {"id", "snapshot_id", "pool_id", "address"}


class Line(NamedTuple):
    number: int
    text: str
    side: Optional[str] = None
    code: int = 0
    phrase: Optional[str] = None


class Answer(NamedTuple):
    code: int = 0
    output: str = ""
    errors: str = ""


# Each line, with what must be equal in its answer.
Transcript = list[tuple[str, list[str]]]


def is_compared(line: Line) -> bool:
    return not line.side and not line.text.startswith("= ")


def read_lines(path: Path) -> list[Line]:
    lines = []
    for number, text in enumerate(path.read_text().splitlines(), 1):
        if found := re.match(r"\[(\d+) (.+?)\] (.*)", text):
            lines.append(Line(number, found[3], None, int(found[1]), found[2]))
        elif found := re.match(r"@(u?rbd) (.*)", text):
            lines.append(Line(number, found[2], found[1]))
        elif text and not text.startswith("#"):
            lines.append(Line(number, text))
    return lines


def as_text(data: bytes) -> str:
    if b"\0" in data or len(data) >= 65536:
        return f"{len(data)} bytes, {hashlib.sha256(data).hexdigest()}\n"
    return data.decode(errors="backslashreplace")


def run_side(program: str, lines: list[Line]) -> list[Answer]:
    folder = Path(program + "-side")
    folder.mkdir()
    (folder / "data").write_bytes(b"a" * 4 * MIB + bytes(4 * MIB) + b"b" * MIB)
    (folder / "small").write_bytes(b"c" * 65536)
    (folder / "empty").touch()
    values: dict[str, str] = {}
    answers, last = [], ""
    for line in lines:
        answer = Answer()
        if line.text.startswith("= "):
            _, name, pattern = line.text.split(" ", 2)
            found = re.search(pattern, last, re.M)
            values[name] = found[1] if found else "not-found"
        elif line.text.startswith("cmp "):
            answer = Answer(0, as_text((folder / line.text[4:]).read_bytes()))
        elif line.side in (None, program):
            words = [Template(word).safe_substitute(values)
                     for word in shlex.split(line.text)]
            done = subprocess.run([program, *words], cwd=folder, timeout=300,
                                  stdin=subprocess.DEVNULL,
                                  capture_output=True)
            last = as_text(done.stdout)
            answer = Answer(done.returncode, last, as_text(done.stderr))
            if line.side and answer.code:
                sys.exit(f"{program} {line.text}: {answer.errors}")
        answers.append(answer)
    return answers


def mask(text: str) -> str:
    text = re.sub(TIME, "TIME".ljust(24, "."), text)
    for pattern, word in MASKS:
        text = re.sub(pattern, word, text)
    return text


def mask_json(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {k: mask_json(v, k) for k, v in value.items()}
    if isinstance(value, list):
        return [mask_json(item) for item in value]
    if key in ID_KEYS:
        return type(value).__name__
    return mask(value) if isinstance(value, str) else value


def comparable(answer: Answer) -> list[str]:
    """The exit code, and what must be equal in the output."""
    text = "" if answer.code else answer.output
    if re.match(r"[\[{]", text):
        indents = [re.sub(r"\S.*", "", row) for row in text.splitlines()]
        try:
            text = json.dumps(mask_json(json.loads(text)), ensure_ascii=False)
        except ValueError:
            text = "broken JSON"
        text += f"\nindented by {[len(indent) for indent in indents]}"
    else:
        if text.startswith("SNAPID"):
            text = re.sub(SNAP_ID, lambda m: "N  ".rjust(len(m[0])), text)
        masked = mask(text)
        # Columns are as wide as the ids in them.
        text = re.sub(r"(?<=\S)  +", "  ", masked) \
            if len(masked) != len(text) else masked
    return [f"exit {answer.code}", *map(str.rstrip, text.splitlines())]


def ask_rbd(lines: list[Line]) -> Transcript:
    return [(line.text, comparable(answer))
            for line, answer in zip(lines, run_side("rbd", lines))
            if is_compared(line)]


def write_transcript(path: Path, transcript: Transcript) -> None:
    path.write_text("".join(
        f"$ {text}\n" + "".join(f"|{row}\n" for row in rows)
        for text, rows in transcript))


def read_transcript(path: Path) -> Transcript:
    transcript: Transcript = []
    for row in path.read_text().splitlines():
        if row.startswith("$ "):
            transcript.append((row[2:], []))
        else:
            transcript[-1][1].append(row[1:])
    return transcript


def judge(line: Line, expected: list[str], ours: Answer) -> Optional[str]:
    if ours.code and not ours.errors.strip():
        return "urbd failed without a word"
    actual = comparable(ours)
    if line.phrase is None:
        changes = list(unified_diff(expected, actual, lineterm="", n=1))[2:]
        return "\n".join([*changes, ours.errors[-300:]]) if changes else None
    if line.phrase not in DIFFERENCES.read_text():
        return f"{DIFFERENCES.name} does not hold '{line.phrase}'"
    if ours.code != line.code:
        return f"urbd exited with {ours.code}: {ours.errors}"
    return "there is no difference" if expected == actual else None


def main() -> int:
    mode, path = sys.argv[1], Path(sys.argv[2])
    lines, kept = read_lines(path), path.with_suffix(".rbd")
    theirs = read_transcript(kept) if mode == "recorded" else ask_rbd(lines)
    if mode == "record":
        write_transcript(kept, theirs)
    both = list(filter(is_compared, lines))
    if [text for text, _ in theirs] != [line.text for line in both]:
        sys.exit(f"{kept.name} is out of date: run with URBD_RBD=record")
    ours = dict(zip(lines, run_side("urbd", lines)))
    faults = 0
    for line, (_, expected) in zip(both, theirs):
        if fault := judge(line, expected, ours[line]):
            print(f"{path.name}:{line.number}: {line.text}\n{fault}")
            faults += 1
    meant = sum(line.phrase is not None for line in both)
    print(f"{len(both)} lines, {meant} differ on purpose, {faults} faults")
    return faults != 0


if __name__ == "__main__":
    sys.exit(main())
