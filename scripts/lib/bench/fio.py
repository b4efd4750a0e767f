# SPDX-License-Identifier: GPL-2.0
"""The workloads, and fio as the client of every peer."""
import json
from dataclasses import dataclass

from system import run

Options = dict[str, object]
BURST: Options = {"io_size": "16M", "norandommap": 1, "randrepeat": 0}


@dataclass(frozen=True)
class Row:
    pattern: str
    block: str
    depth: int
    flush: bool = False
    after: str = ""  # the image's state: "fill" or "scatter"
    burst: bool = False  # ends after BURST bytes, not after a time
    branch: str = ""  # comes right after a "snapshot", or on a new "clone"

    @property
    def writes(self) -> bool:
        return "write" in self.pattern

    @property
    def sequential(self) -> bool:
        return "rand" not in self.pattern

    def options(self) -> Options:
        return {"rw": self.pattern, "bs": self.block, "iodepth": self.depth}


# In the order in which they run, which saves filling the image again.
ROWS = {
    "w1M": Row("write", "1M", 8),
    "r1M": Row("read", "1M", 8, after="fill"),
    "rr32": Row("randread", "4k", 32),
    "rr1": Row("randread", "4k", 1),
    "rw32": Row("randwrite", "4k", 32),
    "wsync": Row("randwrite", "4k", 1, flush=True),
    "r1M-aged": Row("read", "1M", 8, after="scatter"),
    "burstw": Row("randwrite", "4k", 32, burst=True),
    "snapw": Row("randwrite", "4k", 32, burst=True, branch="snapshot"),
    "clonew": Row("randwrite", "4k", 32, burst=True, branch="clone"),
}


def timed(seconds: float) -> Options:
    return {"time_based": 1, "runtime": f"{seconds * 1000:.0f}ms",
            "norandommap": 1, "randrepeat": 0}


def job_file(jobs: list[Options]) -> str:
    return "".join(f"[job{number}]\nthread\n" + "".join(
        f"{key}={value}\n" for key, value in job.items())
        for number, job in enumerate(jobs))


def fio(*jobs: Options) -> list[dict]:
    """Runs the jobs at once, and gives each one's read or write figures."""
    output = run("fio", "--output-format=json", "-",
                 stdin=job_file(list(jobs)))
    results = json.loads(output[output.index("{"):])["jobs"]
    return [result["write" if "write" in str(job["rw"]) else "read"]
            for job, result in zip(jobs, results)]
