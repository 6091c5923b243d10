"""What a run found, and its report."""

import statistics
import time
from collections import Counter, defaultdict

JUDGES = ("writes", "stores", "deadlines", "errors", "safety", "recovery", "healing", "resources", "work", "processes")


class Findings:
    """What depends on the machine's speed is a `miss`, and fails only a `strict` run."""

    def __init__(self, *, strict, verbose=False):
        self.strict, self._verbose, self._began = strict, verbose, time.monotonic()
        self.violations, self.misses = defaultdict(list), defaultdict(list)
        self.work, self.calls, self.faults, self.checked = Counter(), Counter(), Counter(), Counter()
        self.recoveries = defaultdict(list)
        self.remarks = []

    def second_of(self, moment):
        return f"{moment - self._began:.2f} s"

    def trace(self, text):
        line = f"[{self.second_of(time.monotonic())}] {text}"
        if self._verbose:
            print(line, flush=True)
        return line

    def violation(self, judge, text):
        assert judge in JUDGES
        self.violations[judge].append(self.trace(text))

    def miss(self, judge, text):
        (self.violations if self.strict else self.misses)[judge].append(self.trace(text))

    def report(self):
        counted = {"Faults": self.faults, "Calls": self.calls, "Work under faults": self.work, "Judged": self.checked}
        lines = [
            f"{title}: {', '.join(f'{name} {count}' for name, count in sorted(counts.items()))}"
            for title, counts in counted.items()
        ]
        if self.recoveries:
            lines.append("Seconds from a kill to serving (kills, median, longest):")
        for name, times in sorted(self.recoveries.items()):
            lines.append(f"  {name:<18}{len(times):>4}{statistics.median(times):>7.2f}{max(times):>7.2f}")
        lines += self.remarks
        for title, found in (("Not enforced", self.misses), ("VIOLATION", self.violations)):
            for judge, texts in found.items():
                lines += [f"{title}, {judge} ({len(texts)}):", *(f"  {text[:400]}" for text in texts[:8])]
        return "\n".join([*lines, "FAILED" if self.violations else "Passed"])
