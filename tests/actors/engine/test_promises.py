"""docs/safety.md, promise by promise. Besides what each test asserts, the rig's judge checks every frame."""

import math
import random
from contextlib import suppress

import pytest
from pytest import approx

from actors.engine.calibration import DEFAULTS, parse_ini
from actors.engine.limiter import Limiter, RestimStatus
from actors.engine.tcode import digits, frame_line
from actors.patterns.model import Transition
from actors.patterns.player import Spike, Wanted
from actors.sensors.api import Reading
from actors.settings.device import SafetySettings
from bus import BusError, Code
from tests.actors.engine.rig import Judge, Rig


def ini(*lines):
    return parse_ini("\n".join(["[funscript_configuration]", *lines]))


WITH_EXTERNAL = ini(r"VOLUME_EXTERNAL\tcode_axis=V1")


def square(hertz, low=0.0, high=1.0):
    return {"waveform": "square", "frequency": hertz, "center": (high + low) / 2, "amplitude": (high - low) / 2}


@pytest.mark.parametrize(
    "line",
    [
        "V06000I20 V06000I250 V00000I500",
        "V00010I20",
        "V0nanI20 V0nanI250 V00000I500",
        "V00000I500 V00001I20 V00001I250",
    ],
)
def test_the_judge_rejects_a_jump_a_missing_fade_and_a_bad_number(line):
    with pytest.raises((AssertionError, AttributeError)):
        Judge(SafetySettings()).take(0, line)


def test_promise_1_off_until_a_person_arms_it():
    rig = Rig()
    with pytest.raises(BusError, match="synapse arm") as raised:
        rig.engine.set_level(0.3)
    rig.play(V0=1)
    assert raised.value.code is Code.CONFLICT and not any(rig.felt(2))
    rig.on().engine.disarm("a test")
    assert not any(rig.felt(1))
    rig.engine.arm(rig.now)
    assert not any(rig.felt(2))


def test_promise_2_zero_first_and_idle_at_the_centre():
    rig = Rig(WITH_EXTERNAL)
    assert rig.lines[:2] == ["V00000", "V10000"]
    assert [frame.axes for frame in rig.run(20)] == [{"L0": 0.5, "L1": 0.5}] * 1000


def test_promise_3_a_level_arrives_at_the_ramp_rate_and_falls_at_once():
    rig = Rig().on(seconds=0)
    volumes = rig.felt(7)
    assert (volumes[149], volumes[-1]) == (approx(0.3, abs=0.005), 0.6)
    rig.engine.set_level(0.1)
    assert rig.felt(0.02) == [0.1]


def test_promise_3_a_rhythm_may_return_to_what_was_just_felt():
    rig = Rig().on()
    rig.play(V0={"frequency": 0.33, "center": 0.6, "amplitude": 0.4})
    rig.run(20)
    volumes = rig.felt(6)
    assert (min(volumes), max(volumes)) == (approx(0.12, abs=0.005), approx(0.6, abs=0.005))


def test_promise_3_a_level_raised_under_a_faint_pattern_is_no_way_around_it():
    rig = Rig().on(seconds=0)
    rig.play(V0=0.05)
    rig.run(12)
    rig.play(V0=1)
    assert max(rig.felt(2)) < 0.03 + 0.2


def test_promise_3_a_blip_does_not_keep_a_steady_output_within_reach():
    rig = Rig().on()
    for _ in range(4):
        rig.play({"duck_ms": 0, "ramp_ms": 0}, duration=0.45, V0=1)
        blip = max(rig.felt(9))
    rig.play(V0=1)
    volumes = rig.felt(1.5)
    assert blip > 0.5 and sum(volumes[-50:]) / 50 < 0.3


def test_promise_3_a_spike_is_blunted_and_cannot_undo_a_lowered_level():
    rig = Rig().on(seconds=0)
    rig.play(V0=0.5)
    rig.run(12)
    rig.engine.set_level(0.3)
    rig.engine.player.spikes = (Spike(rig.now, 0.5, 0.2, 0.1, 1),)
    assert 0.15 < max(rig.felt(1)) <= 0.15 + 0.021


def test_promise_3_a_short_stall_starts_the_ramp_again():
    rig = Rig().on()
    rig.now += 0.3
    assert max(rig.felt(0.5)) < 0.06 and rig.engine.limiter.armed


@pytest.mark.parametrize(
    "unfelt", [lambda r: r.stop(), lambda r: setattr(r, "master", 0), lambda r: setattr(r, "knob", 0)]
)
def test_promise_3_no_ramp_is_climbed_unfelt(unfelt):
    rig = Rig()
    unfelt(rig.restim)
    assert not any(rig.on(seconds=0).felt(10))
    rig.restim.start(rig.now)
    rig.restim.master, rig.restim.knob = 0.5, 1
    assert 0.05 < max(rig.felt(1)) <= 0.1


@pytest.mark.parametrize("control", ["master", "knob"])
def test_promise_3_turning_up_restim_itself_shrinks_the_memory(control):
    rig = Rig()
    setattr(rig.restim, control, 0.1)
    rig.on()
    setattr(rig.restim, control, 0.4)
    assert rig.felt(0.02) == [approx(0.152, abs=0.001)]


def test_promise_4_other_axes_widen_their_range_slowly_even_through_a_duck():
    rig = Rig().on(seconds=0)
    rig.play(V0=1, C0=0.2, L0=0.5)
    rig.run(8)
    rig.play(V0=1, C0=1, L0=1)
    frames = rig.run(1)
    assert 0.2 < frames[-1].axes["C0"] <= 0.28 and 0.8 < frames[-1].axes["L0"] <= 0.88


def test_promise_4_an_axis_of_unknown_value_is_set_in_silence():
    rig = Rig().on()
    rig.engine.player.set_by_hand("PULSE_FREQUENCY", 1)
    frames = rig.run(1)
    assert frames[-1].axes["P0"] == 0.9999 and max(frame.felt for frame in frames) < 0.1


def test_promise_4_a_range_covered_faintly_or_in_silence_is_not_free_at_full_strength():
    rig = Rig().on(level=0.01, seconds=0)
    rig.play(V0=1, C0=square(0.5))
    assert max(frame.axes.get("C0", 0) for frame in rig.run(30)) > 0.99
    rig.play(V0=1, C0=0)
    rig.engine.set_level(0.6)
    rig.run(6.5)
    rig.engine.player.set_by_hand("CARRIER_FREQUENCY", 1)
    assert rig.run(0.1)[-1].axes["C0"] < 0.2

    rig.play(V0=1, C0=0)
    rig.run(12)
    rig.play(V0=0, C0=1)
    assert rig.run(9)[-1].axes["C0"] < 0.02


def charge(frame):
    return frame.felt * (0.05 + 0.95 * frame.axes.get("P0", 1)) * (0.4 + 0.6 * frame.axes.get("P1", 1))


def test_promise_4_pulse_rate_and_width_that_were_high_in_turn_are_not_high_together_at_once():
    rig = Rig().on(seconds=0)
    rig.play(V0=1, P0=square(0.5), P1=square(0.5) | {"offset": 0.5})
    before = max(map(charge, rig.run(40)))
    for key in ("PULSE_FREQUENCY", "PULSE_WIDTH"):
        rig.engine.player.set_by_hand(key, 1)
    assert before > 0.2 and max(map(charge, rig.run(0.5))) <= before + 0.051
    assert rig.felt(10)[-1] == 0.6


def test_promise_4_a_blip_of_the_pulse_rate_does_not_keep_a_steady_one_within_reach():
    rig = Rig().on(seconds=0)
    rig.play(V0=1, P0=square(0.5))
    rig.run(30)
    for value, seconds in [(1, 0.02), (0, 9)] * 3 + [(1, 0)]:
        rig.engine.player.set_by_hand("PULSE_FREQUENCY", value)
        rig.run(seconds)
    assert max(map(charge, rig.run(1))) < 0.2


def test_promise_3_a_stall_in_restim_starts_the_ramp_again():
    rig = Rig().on()
    rig.rest_answers = False
    rig.run(0.4)
    rig.rest_answers = True
    assert max(rig.felt(0.5)) < 0.06 and rig.engine.limiter.armed


def test_promise_5_a_ceiling_and_an_end():
    rig = Rig(max_session_min=1).on(level=1, seconds=0)
    rig.engine.player.spikes = (Spike(rig.now, 1, 1, 0, 1000),)
    volumes = rig.felt(59.9)
    assert max(volumes) == volumes[-1] == 0.6
    fade = rig.felt(1)
    assert fade == sorted(fade, reverse=True) and 0 < fade[15] < 0.6 and fade[-1] == 0
    assert not rig.engine.limiter.armed


def test_promise_6_after_a_stop_other_axes_hold_until_silence_and_then_rest():
    rig = Rig().on(seconds=0)
    rig.play(V0=1, L0=0.9, E1=0.7)
    rig.run(5)
    assert rig.engine.disarm("a test") and rig.lines[-1] == "V00000"
    frames = rig.run(0.3)
    assert [frame.axes for frame in frames[:5]] == [{"L0": 0.9, "L1": 0.5, "E1": 0.7}] * 5
    assert frames[-1].axes == {"L0": 0.5, "L1": 0.5} and rig.restim.axes["INTENSITY_A"].at(rig.now) == 0


def test_promise_7_death_means_silence():
    rig = Rig().on()
    assert rig.restim.volume(rig.now + 0.24) == approx(0.6) and rig.restim.volume(rig.now + 0.501) == 0


def test_promise_7_losing_the_stop_button_fades_out_and_disarms():
    rig = Rig().on()
    rig.stop_button = False
    assert rig.felt(1.9)[-1] == 0.6 and rig.felt(0.7)[-1] == 0
    with pytest.raises(BusError, match="stop button"):
        rig.engine.arm(rig.now)


@pytest.mark.parametrize("mishap", ["stall", "reconnect", "silent REST"])
def test_promise_7_a_long_stall_or_a_reconnect_disarms(mishap):
    rig = Rig().on()
    if mishap == "stall":
        rig.now += 0.5
    elif mishap == "reconnect":
        rig.engine.on_disconnected()
        rig.connect()
    else:
        rig.rest_answers = False
        rig.run(0.62)
    assert not any(rig.felt(2)) and not rig.engine.limiter.armed


def test_promise_8_only_numbers_reach_the_wire():
    assert [digits(value) for value in (0, 0.1, 0.6, 0.99999, 1)] == ["0000", "1000", "6000", "9999", "9999"]
    limiter, judge = Limiter(SafetySettings()), Judge(SafetySettings())
    limiter.arm(0)
    for step, value in enumerate([0.5] * 20 + [math.nan, math.inf, -math.inf, -1, 1e9] * 20):
        now = step * 0.02
        limiter.set_level(value)
        frame = limiter.step(now, Wanted(value, {"POSITION_ALPHA": value}), RestimStatus(now, True, 0.5))
        judge.take(now, frame_line(frame, DEFAULTS, 20).decode())
        assert frame.volume == 0 or value > 0


def test_promise_9_patterns_switch_in_silence_whatever_the_caller_asks():
    rig = Rig().on(seconds=0)
    rig.play(V0=1, L0=0.2)
    rig.run(8)
    rig.play({"duck_amount": 0, "duck_ms": 0, "ramp_ms": 0}, V0=1, L0=0.8)
    frames = rig.run(1)
    swap = next(index for index, frame in enumerate(frames) if frame.axes["L0"] != 0.2)
    assert swap >= 2 and not any(frame.felt for frame in frames[:swap]) and frames[-1].felt == 0.6


@pytest.mark.parametrize("ending", ["stopped", "over"])
def test_promise_9_after_a_pattern_the_output_stays_zero(ending):
    rig = Rig().on()
    rig.play(duration=2 if ending == "over" else 0, V0=1)
    assert max(rig.felt(2)) == 0.6
    if ending == "stopped":
        rig.engine.player.stop(rig.now, Transition(duck_ms=0))
    rig.run(0.3)
    rig.engine.set_level(0.5)  # Lower than it was.
    assert not any(rig.felt(15))
    rig.engine.set_level(0.5)
    assert rig.felt(1)[-1] > 0


def test_promise_9_a_slow_stop_never_rises_though_the_ramp_was_still_climbing():
    rig = Rig().on(seconds=0.5)
    rig.engine.player.stop(rig.now, Transition(duck_ms=10_000))
    volumes = rig.felt(11)
    assert volumes == sorted(volumes, reverse=True) and 0.04 < volumes[0] <= 0.05 and volumes[-1] == 0


def test_promise_10_while_the_ids_are_in_doubt_only_zeros_are_sent():
    rig = Rig().on()
    rig.engine.calibrate(None, "The file is half written.")
    rig.run(1)
    assert set(rig.lines[-50:]) == {"V00000I20 V00000I250 V00000I500"}


def test_promise_10_ids_come_from_the_ini():
    rig = Rig(ini(r"POSITION_BETA\tcode_axis=R1", r"PULSE_RISE_TIME\tcode_axis=")).on(seconds=0)
    rig.play(V0=1, L1=0.25, P3=0.5)
    assert rig.run(1)[-1].axes == {"L0": 0.5, "R1": 0.25}


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        (r"VOLUME_API\tcode_axis=", "no TCode id"),
        (r"POSITION_ALPHA\tcode_axis=V0", "no TCode id of its own"),
        (r"VOLUME_API\limit_min=0.2", "zero is not silence"),
        (r"VOLUME_API\limit_max=2", "defeats the ceiling"),
        ("VOLUME_EXTERNAL\\tcode_axis=V1\nVOLUME_EXTERNAL\\limit_max=2", "defeats the ceiling"),
    ],
)
def test_promise_10_an_unsafe_calibration_disarms_and_refuses_arming(line, objection):
    rig = Rig().on()
    rig.judge = None  # Its ids no longer hold.
    rig.engine.calibrate(ini(line), None)
    assert not rig.engine.limiter.armed and rig.restim.volume(rig.now + 0.04) == 0
    with pytest.raises(BusError, match=objection):
        rig.engine.arm(rig.now)


@pytest.mark.parametrize("reading", [None, {"error": "no contact"}, {"value": 1, "raw": {"bpm": 151}}])
def test_promise_11_a_high_lost_or_stale_heart_rate_stops_output(reading):
    rig = Rig(max_heart_rate_bpm=150)
    with pytest.raises(BusError, match="no fresh reading"):
        rig.engine.arm(rig.now)
    rig.engine.guards.saw_reading(rig.now, Reading(name="heart_rate", value=0.3, raw={"bpm": 80}))
    assert rig.on(seconds=0).felt(2.9)[-1] > 0.2
    if reading:
        rig.engine.guards.saw_reading(rig.now, Reading(name="heart_rate", **reading))
    assert rig.felt(0.02 if reading and "raw" in reading else 0.2)[-1] == 0 and not rig.engine.limiter.armed


def test_the_external_axis_is_zero_when_disarmed_and_restored_in_silence():
    rig = Rig(WITH_EXTERNAL)
    assert rig.run(0.1)[-1].external == 0
    frames = rig.on(seconds=0).run(7)
    assert next(frame for frame in frames if frame.external).volume == 0 and frames[-1].felt == approx(0.6, abs=0.001)


def test_with_the_level_on_the_external_axis_each_axis_and_their_product_ramp():
    rig = Rig(WITH_EXTERNAL, level_axis="external").on(seconds=0)
    frames = rig.run(15)
    assert all(max(frame.volume, frame.external) <= 0.1 * (frame.at - frames[0].at) + 0.003 for frame in frames)
    assert (frames[-1].volume, frames[-1].external) == (0.9999, 0.6)
    with pytest.raises(BusError, match="VOLUME_EXTERNAL has no TCode id"):
        Rig(level_axis="external").on()


def random_oscillator(chance):
    waveform = chance.choice(["sine", "triangle", "sawtooth", "square", "hold"])
    return {
        "waveform": waveform,
        "frequency": 10 ** chance.uniform(-1.2, 1.5),
        "center": chance.random(),
        "amplitude": chance.random(),
    }


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_commands_stalls_and_reconnects_breaks_a_promise(seed):
    chance = random.Random(seed)
    rig = [Rig, lambda: Rig(WITH_EXTERNAL), lambda: Rig(WITH_EXTERNAL, level_axis="external")][seed % 3]()
    engine = rig.engine

    def play():
        ids = chance.sample(["V0", "V0", "L0", "L1", "C0", "P0", "E1"], chance.randint(1, 4))
        transition = {
            "duck_amount": chance.random(),
            "duck_ms": chance.choice([0, 200]),
            "ramp_ms": chance.choice([0, 400]),
        }
        rig.play(transition, chance.choice([0, 0, 0.5, 5]), **{id: random_oscillator(chance) for id in ids})

    def reconnect():
        engine.on_disconnected()
        rig.now += chance.random()
        rig.connect()
        assert not engine.limiter.armed

    def spike():
        engine.player.spikes += (Spike(rig.now, chance.random(), chance.uniform(0.01, 2), 0.1, chance.randint(1, 9)),)

    weights = {
        lambda: engine.limiter.armed or rig.on(seconds=0): 8,
        lambda: engine.set_level(chance.choice([chance.random(), 1, 1])): 6,
        play: 8,
        spike: 3,
        lambda: engine.player.set_by_hand(chance.choice(["CARRIER_FREQUENCY", "POSITION_BETA"]), chance.random()): 2,
        lambda: engine.player.stop(rig.now, Transition()): 1,
        lambda: engine.disarm("a test"): 0.5,
        lambda: setattr(rig, "now", rig.now + chance.choice([0.05, 0.2, 0.3, 0.7])): 2,
        lambda: setattr(rig.restim, "master", chance.choice([0, 0.2, 0.5, 0.5, 1])): 1,
        lambda: rig.restim.stop() if chance.random() < 0.3 else rig.restim.start(rig.now): 1,
        reconnect: 0.5,
    }
    for action in chance.choices(list(weights), list(weights.values()), k=80):
        with suppress(BusError):
            action()
        may_be_felt = engine.limiter.armed and rig.restim.playing and rig.restim.master > 0
        frames = rig.run(chance.choice([0.04, 0.3, 1, 4]), chance.choice([0.01, 0.02, 0.02, 0.04]))
        assert all(frame.felt <= (engine.limiter.level if may_be_felt else 0) + 1e-9 for frame in frames)
    assert max(frame.felt for frame in rig.judge.frames) > 0.1


@pytest.mark.parametrize("seed", range(6))
def test_an_engine_at_rest_repeats_the_very_line_that_it_would_have_worked_out(seed):
    def lines(rests):
        chance, rig = random.Random(seed), Rig(WITH_EXTERNAL, level_axis=["volume", "external"][seed % 2])
        engine, rig.judge = rig.engine, None
        if not rests:
            engine.limiter.rest = lambda now: False
        actions = [
            lambda: rig.on(seconds=0.5),
            lambda: engine.limiter.armed and rig.play(E1=random_oscillator(chance), L0=random_oscillator(chance)),
            lambda: engine.disarm("a test"),
            lambda: engine.limiter.disarm("a test", fade_from=rig.now),
            lambda: engine.calibrate(chance.choice([DEFAULTS, WITH_EXTERNAL]), chance.choice([None, None, "broken"])),
            lambda: (engine.on_disconnected(), engine.on_connected()),
            lambda: setattr(rig.restim, "master", chance.random()),
            lambda: setattr(rig, "now", rig.now + chance.random()),
        ]
        for action in chance.choices(actions, [4, 3, 2, 2, 1, 1, 1, 1], k=120):
            with suppress(BusError):
                action()
            rig.run(chance.choice([0, 0.04, 0.12, 0.8]))
        return rig.lines

    assert lines(rests=True) == lines(rests=False)
