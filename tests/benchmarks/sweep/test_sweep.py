"""The sweep leaves out no operation, and its requests are ones that succeed."""

from tests.benchmarks.sweep.doors import Bus, Http, Mcp
from tests.benchmarks.sweep.measure import once
from tests.benchmarks.sweep.samples import NOT_TIMED, SAMPLES, declared
from tests.benchmarks.sweep.world import world


def test_each_operation_has_a_sample_or_a_reason():
    assert sorted([*SAMPLES, *NOT_TIMED]) == sorted(declared()), "see tests/benchmarks/sweep/samples.py"


def test_each_sample_succeeds_through_each_door_that_offers_it(tmp_path):
    with world(tmp_path.resolve(), 0.01) as system, Bus.joined(system) as bus:
        for door in (bus, Http(system), Mcp(system)):
            offered = [spec for name, (_, spec) in declared().items() if name in SAMPLES and door.offers(spec)]
            assert offered
            for spec in offered:
                once(door, spec, bus, system.folder)
