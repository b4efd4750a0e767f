# SPDX-License-Identifier: GPL-2.0
"""All that users can see of a store, without ids and times.

It speaks to the sockets itself: a command for each part would take too long.
"""
import hashlib
import json
import re
import socket
import struct
from pathlib import Path
from typing import Any, BinaryIO

VARYING = {"id", "snapshot_id", "source_image_id", "dest_image_id", "created",
           "accessed", "modified", "watchers", "locker", "address"}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NBD_FIXED_NEWSTYLE_NO_ZEROES = 3
NBD_OPT_EXPORT_NAME = 1
NBD_REQUEST_MAGIC = 0x25609513


class Changing(Exception):
    """Something went away while it was looked at."""


def connect(path: Path) -> BinaryIO:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        return connection.makefile("rwb")  # type: ignore[return-value]


def send(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()


def steady(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: steady(v) for k, v in value.items() if k not in VARYING}
    if isinstance(value, str):
        return UUID.sub("UUID", value)
    return list(map(steady, value)) if isinstance(value, list) else value


class Viewer:
    def __init__(self, run_dir: Path) -> None:
        self.run_dir = run_dir

    def call(self, method: str, **parameters: object) -> Any:
        with connect(self.run_dir / "control.sock") as control:
            send(control, json.dumps({"method": f"urbd.{method}",
                                      "parameters": parameters}).encode() +
                 b"\0")
            text = b""
            while not text.endswith(b"\0"):
                text += control.read1() or b"\0"  # type: ignore[attr-defined]
        reply = json.loads(text[:-1])
        if "error" in reply:
            raise Changing(method, parameters, reply)
        return reply["parameters"]

    def contents(self, spec: str) -> str:
        with connect(self.run_dir / "nbd.sock") as nbd:
            nbd.read(18)
            send(nbd, struct.pack(">I8sII", NBD_FIXED_NEWSTYLE_NO_ZEROES,
                                  b"IHAVEOPT", NBD_OPT_EXPORT_NAME,
                                  len(spec)) + spec.encode())
            if not (export := nbd.read(10)):
                raise Changing(spec)
            size = struct.unpack(">QH", export)[0]
            send(nbd, struct.pack(">IIQQI", NBD_REQUEST_MAGIC, 0, 0, 0, size))
            if any(nbd.read(16)[4:8]):
                raise Changing(spec)
            return hashlib.md5(nbd.read(size)).hexdigest()

    def image(self, spec: str) -> Any:
        snapshots = self.call("snap.List", spec=spec, all=True)["snapshots"]
        if sum(each["mirror"] for each in snapshots) > 1:
            raise Changing("with no peer, the older mirror snapshot goes")
        for each in snapshots:
            if "group" in each:
                del each["name"]  # it is made of ids
        faces = [spec, *(f"{spec}@{each['name']}" for each in snapshots
                         if "name" in each and not each["removed"])]
        return [self.call("image.Get", spec=spec), snapshots,
                self.call("metadata.List", spec=spec),
                self.call("lock.List", spec=spec),
                [self.contents(face) for face in faces]]

    def options(self, **place: object) -> Any:
        return {name: option for name, option in
                self.call("config.List", **place).items()
                if option["source"] != "default"}

    def group(self, spec: str) -> Any:
        members = self.call("group.ListImages", spec=spec)["images"]
        return [sorted(row["image"] for row in members),
                self.call("group.ListSnaps", spec=spec)]

    def trash(self, place: str) -> Any:
        return self.call("image.List", pool=place, trash=True)["images"]

    def place(self, place: str) -> Any:
        images = self.call("image.List", pool=place)["images"]
        groups = self.call("group.List", pool=place)["names"]
        return {
            "images": [self.image(f"{place}/{name}") for name in images],
            "trash": sorted(row["image"] for row in self.trash(place)),
            "groups": {name: self.group(f"{place}/{name}") for name in groups}}

    def stores(self) -> Any:
        rows = self.call("store.List")["stores"]
        if any(row["state"] == "leaving" for row in rows):
            raise Changing("a store is being removed")
        return [[row["path"], row["state"], row["pools"]] for row in rows]

    def fill_in(self, line: str) -> str:
        """Replaces PLACE/ID and IMAGE LOCK LOCKER, if there still is one."""
        if found := re.search(r"(\S+)/ID", line):
            for row in self.trash(found[1]):
                line = line.replace("ID", row["id"])
        if found := re.search(r"(\S+) \S+ LOCKER", line):
            for row in self.call("lock.List", spec=found[1])["locks"]:
                line = line.replace("LOCKER", row["locker"])
        return line

    def state(self) -> dict[str, Any]:
        if self.call("task.List")["tasks"]:
            raise Changing("a task is at work")
        seen = {"options": self.options(), "stores": self.stores(),
                "schedules": self.call("schedule.List", recursive=True),
                "purges": self.call("schedule.List", recursive=True,
                                    purge=True)}
        for pool in self.call("pool.List")["names"]:
            seen[pool] = [self.options(pool=pool), self.place(pool),
                          self.call("mirror.Pool", pool=pool)]
            for name in self.call("namespace.List", pool=pool)["names"]:
                seen[f"{pool}/{name}"] = self.place(f"{pool}/{name}")
        return steady(seen)
