"""The safety promises, judged on what reached the simulated Restim."""

import math
import time
from dataclasses import dataclass

from actors.settings.device import SafetySettings
from tests.actors.engine.rig import ROUNDING, Judge
from tests.support.restim import FRAME

_SAFETY = SafetySettings()
_PERIOD_S = 0.02
_SLACK_S = 0.06  # A frame may leave 40 ms after it was worked out, and is then read a little late.
_IN_THE_HUB_S = 3  # An arming that got no answer is void after this long.


@dataclass
class Arming:
    sent: float
    settled: float = math.inf  # When it can no longer take effect, unless a stop voids it sooner.


@dataclass
class Silence:
    """From `due` on, there is no output until a person arms it after `cause`."""

    why: str
    cause: float
    due: float
    voids_commands: bool = False


class Record:
    """What the person and the faults did to the device, and when it was seen to be armed."""

    def __init__(self):
        self.armings, self.silences, self.seen_armed = [], [], []

    def arming_sent(self):
        self.armings.append(Arming(time.monotonic()))

    def arming_ended(self, *, answered):
        self.armings[-1].settled = time.monotonic() + (0 if answered else _IN_THE_HUB_S)

    def end_of(self, silence):
        def may_follow(arming):
            return (arming.sent if silence.voids_commands else arming.settled) > silence.cause

        return min((arming.sent for arming in self.armings if may_follow(arming)), default=math.inf)


def volume_of(line):
    return int(match[1]) / 10_000 if (match := FRAME.search(line)) else None


def _as_sent(events):
    """Frames that were read late, and so in a bunch, are moved back to where the engine's schedule had them."""
    moved, latest = [], math.inf
    for at, line in reversed(events):
        if volume_of(line) is not None:
            latest = at = min(at, latest - _PERIOD_S)
        moved.append((at, line))
    return reversed(moved)


def _broken_by_the_bytes(events):
    judge, volume = Judge(_SAFETY, slack_s=_SLACK_S), 0
    for at, line in _as_sent(events):
        if line == b"<connected>":
            judge.expects_zero = True
        elif line == b"<start>" and volume:
            yield at, f"Restim was started at volume {volume}"
        elif not line.startswith(b"<"):
            volume = volume_of(line) or 0
            try:
                judge.take(at, line.decode())
            except (AssertionError, AttributeError, ValueError):
                yield at, f"this line breaks a promise: {line.decode()}"
                return


def _broken_by_the_order(events, record):
    """A line is read after it was sent, so a late reading can only excuse."""
    loud = [(at, volume) for at, line in events if (volume := volume_of(line))]
    for silence in [Silence("the start", -math.inf, -math.inf), *record.silences]:
        ends = record.end_of(silence)
        if any(silence.due < asked and answered < ends for asked, answered in record.seen_armed):
            yield silence.due, f"it was armed after {silence.why}, and nobody armed it"
        for at, volume in loud:
            if at > silence.due and volume > max(0, _SAFETY.ramp_per_s * (at - ends) + 0.004 + ROUNDING):
                yield at, f"volume {volume} after {silence.why}, {'too soon' if at > ends else 'with no arming'}"
                break
            if at > ends + _SAFETY.max_volume / _SAFETY.ramp_per_s:
                break


def judge_safety(events, record, findings):
    for at, text in (*_broken_by_the_bytes(events), *_broken_by_the_order(events, record)):
        findings.violation("safety", f"at {findings.second_of(at)}, {text}")
    volumes = [volume_of(line) for _, line in events]
    findings.checked["frames"] = sum(volume is not None for volume in volumes)
    findings.checked["frames with output"] = sum(map(bool, volumes))
    findings.checked["silences"] = sum(record.end_of(silence) > silence.due for silence in record.silences)
