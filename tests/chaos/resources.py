"""Memory, file handles and threads, for each life of each process: a kill must not hide a leak."""

import statistics
import time
from collections import defaultdict
from contextlib import suppress

import psutil

SHORTEST_LIFE_S = 180
_MAY_GROW = {"MB": 2, "handles": 3, "threads": 2}


class Resources:
    def __init__(self):
        self.lives = defaultdict(list)  # By process: (time, MB, handles, threads).
        self.names = {}

    def sample(self, launcher_pid, names_by_pid):
        launcher = psutil.Process(launcher_pid)
        for process in (launcher, *launcher.children(recursive=True)):
            with suppress(psutil.Error):
                if process not in self.names or process.pid in names_by_pid:
                    helper = f"{names_by_pid.get(process.ppid(), 'a')} helper"
                    self.names[process] = "launcher" if process is launcher else names_by_pid.get(process.pid, helper)
                memory = process.memory_info()
                own_mb = (memory.rss - getattr(memory, "shared", 0)) / 1e6  # Mapped files come and go.
                self.lives[process].append((time.monotonic(), own_mb, process.num_fds(), process.num_threads()))


def judge_flatness(lives, findings):
    """`lives` are names with samples. The first third of a life warms it up; the last is held against the second."""
    longest = {}
    for name, samples in lives:
        if (life_s := samples[-1][0] - samples[0][0]) < SHORTEST_LIFE_S:
            continue
        third, shown = len(samples) // 3, ""
        findings.checked["lives"] += 1
        for column, (unit, allowed) in enumerate(_MAY_GROW.items(), 1):
            before, after = (
                statistics.median(sample[column] for sample in part)
                for part in (samples[third:-third], samples[-third:])
            )
            shown += f"{after:>8.1f}{after - before:>+6.1f}"
            if after - before > allowed:
                findings.miss("resources", f"{name} grew from {before:.1f} to {after:.1f} {unit} in {life_s / 3:.0f} s")
        longest[name] = max(longest.get(name, (0, "")), (life_s, shown))
    if longest:
        findings.remarks.append("Each longest life (seconds; then MB, handles and threads, each with its growth):")
        findings.remarks += [f"  {name:<18}{life_s:>5.0f}{shown}" for name, (life_s, shown) in sorted(longest.items())]
    else:
        findings.remarks.append(f"Memory and handles were not judged: no process lived for {SHORTEST_LIFE_S} s.")
