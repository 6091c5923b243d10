"""`python -m tests.chaos`: mixed load under faults. docs/faults.md has the method."""

import argparse
import asyncio
import os
import random
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.disk import own_namespace, small_disk
from tests.chaos.findings import Findings
from tests.chaos.run import Run
from tests.chaos.stage import staged


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seconds", type=float, default=1800, help="of faults; default: %(default)s")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: any")
    parser.add_argument("--lenient", action="store_true", help="only report what depends on the machine's speed")
    parser.add_argument("--scripted", action="store_true", help="a scripted server instead of the two tiny models")
    parser.add_argument("--verbose", action="store_true", help="print each fault and finding as it happens")
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.in_namespace and (unshare := own_namespace()):
        os.execvp(unshare[0], [*unshare, sys.executable, "-m", "tests.chaos", *sys.argv[1:], "--in-namespace"])
    print(f"Seed {options.seed}, {options.seconds:g} s of faults.", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the system is stopped too.
    sys.setswitchinterval(0.001)  # The simulator's thread stamps each frame.
    findings = Findings(strict=not options.lenient, verbose=options.verbose)
    with ExitStack() as stack:
        sources = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="synapse-chaos-"))).resolve()
        (folder := sources / "disk").mkdir()
        disk = stack.enter_context(small_disk(folder)) if options.in_namespace else None
        if not disk:
            findings.remarks.append("The disk was never full: this user cannot mount a tmpfs with `unshare`.")
        with staged(folder, sources, real_models=not options.scripted) as system:
            asyncio.run(Run(system, disk, findings, options.seed).play(options.seconds))
        if findings.violations:
            kept = Path(tempfile.mkdtemp(prefix="synapse-chaos-failed-"))
            shutil.copy(system.log_file, kept)
            (kept / "wire").write_text(
                "".join(f"{findings.second_of(at)} {line.decode()}\n" for at, line in system.restim.events)
            )
            findings.remarks.append(f"The log, and what Restim received, are in {kept}.")
    print(findings.report())
    return int(bool(findings.violations))


if __name__ == "__main__":
    sys.exit(main())
