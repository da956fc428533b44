"""What a command costs, counting every process that it starts. Linux only."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from subjects import environment_in

JOBS = "2"
_PR_SET_CHILD_SUBREAPER = 36
_TICK_SECONDS = 0.05
_SHARE_OF_A_CORE = 0.02  # That sampling the tree's memory may take.
_SECONDS_FOR_ORPHANS = 10


@dataclass(frozen=True)
class Cost:
    cpu: float  # Seconds, user and system.
    wall: float
    pss: float  # The largest sample of the whole tree, in MB.
    controller: float  # The peak resident size of the first process alone, in MB.

    def after(self, first):
        """The cost of running another command first, and then this one."""
        peaks = max(first.pss, self.pss), max(first.controller, self.controller)
        return Cost(first.cpu + self.cpu, first.wall + self.wall, *peaks)


class _Sampler(threading.Thread):
    def __init__(self, pid):
        super().__init__(daemon=True)
        self._status = Path(f"/proc/{pid}/status")
        self.stopped = threading.Event()
        self.pss = self.controller = 0.0

    def run(self):
        due = 0.0
        while not self.stopped.wait(_TICK_SECONDS):
            with suppress(OSError, IndexError):
                kibibytes = self._status.read_text().partition("VmHWM:")[2].split()[0]
                self.controller = int(kibibytes) * 1024 / 1e6
            if time.monotonic() >= due:
                before = time.thread_time()
                self.pss = max(self.pss, sum(map(_pss, _descendants())) / 1e6)
                due = time.monotonic() + (time.thread_time() - before) / _SHARE_OF_A_CORE


def _descendants():
    return psutil.Process().children(recursive=True)


def _pss(process):
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0


def _end_descendants():
    for process in _descendants():
        with suppress(psutil.Error):
            process.kill()


def _reap(first):
    """The exit code of `first`, when it ended, and the CPU of it and of all that it left behind."""
    cpu, patience = 0.0, threading.Timer(_SECONDS_FOR_ORPHANS, _end_descendants)
    try:
        while True:
            pid, status, usage = os.wait4(-1, 0)
            cpu += usage.ru_utime + usage.ru_stime
            if pid == first:
                code, ended = os.waitstatus_to_exitcode(status), time.monotonic()
                patience.start()
    except ChildProcessError:
        return code, ended, cpu
    finally:
        patience.cancel()
        _end_descendants()


def measure(command, root, *, exit_codes=(0,), variables=None, output=None):
    # Orphans then become our children, so their CPU is reported to us.
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("The benchmarks need Linux, to count the CPU of orphaned processes.")
    with output.open("w+b") if output else tempfile.TemporaryFile() as log:
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=root,
            env=environment_in(root) | (variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        sampler = _Sampler(process.pid)
        sampler.start()
        process.returncode, ended, cpu = _reap(process.pid)
        sampler.stopped.set()
        sampler.join()
        if process.returncode not in exit_codes:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
            tail = log.read().decode(errors="replace")
            sys.exit(f"{tail}\n{subprocess.list2cmdline(command)} gave {process.returncode}.")
    return Cost(cpu, ended - started, sampler.pss, sampler.controller)


def usual(run):
    """The median of five by wall time, for runs so short that one hiccup would decide."""
    return sorted((run() for _ in range(5)), key=lambda cost: cost.wall)[2]


def measure_mutate(root, *arguments):
    """The cost of `mregtest mutate`, and its report."""
    report = root.parent / "report.json"
    command = [sys.executable, "-P", "-m", "mregtest", "mutate", "--jobs", JOBS, "--json", report]
    cost = measure([*command, *arguments], root, exit_codes=(0, 1))
    return cost, json.loads(report.read_bytes())


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def against(figure, goal, *, met):
    return f"{figure} (goal: {goal}{'' if met else '; **missed**'})"
