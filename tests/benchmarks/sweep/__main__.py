"""Time every operation and command at the usual size of data and at ten times that, and rank the gaps."""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks.sweep import report
from tests.benchmarks.sweep.commands import COMMANDS
from tests.benchmarks.sweep.measure import measure
from tests.benchmarks.sweep.samples import PARTS, SAMPLES

parser = argparse.ArgumentParser("python -m tests.benchmarks.sweep", description=__doc__)
parser.add_argument("only", nargs="*", metavar="NAME", help=f"a part ({', '.join(PARTS)}), operation or command")
parser.add_argument("--each", action="store_true", help="print a row for each operation")
parser.add_argument("--no-call", action="store_true", help="leave out `synapse call`, which takes most of the time")
options = parser.parse_args()
if unknown := set(options.only) - {*PARTS, *SAMPLES, *(each.line.split()[0] for each in COMMANDS)}:
    parser.error(f"there is no {', '.join(unknown)}")


def wanted(*names):
    return not options.only or not set(options.only).isdisjoint(names)


with tempfile.TemporaryDirectory() as folder:
    usual, large = (measure(Path(folder, str(n)).resolve(), n, wanted, cli=not options.no_call) for n in (1, 10))
pairs = {name: (usual[name], large[name]) for name in usual}
print("Milliseconds, at the usual size / at ten times that.")
for show in (*([report.operations] if options.each else []), report.by_part, report.commands):
    print()
    show(pairs)
print("\nThe worst gaps at ten times the size, in milliseconds.\n")
report.gaps(pairs)
