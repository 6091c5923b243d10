"""The engine's core on a clock of our own, wired to the simulator's model, with a judge of every byte."""

import re
from collections import deque
from dataclasses import dataclass

from actors.engine.calibration import DEFAULTS
from actors.engine.core import Engine
from actors.engine.limiter import RestimStatus
from actors.patterns.model import Pattern, Program, Transition
from actors.patterns.timeline import source_of
from actors.settings.model import Settings
from actors.simulator.model import RestimModel

TICK = 0.02
ROUNDING = 2.1e-4
COMMAND = re.compile(r"([A-Z]\d)(\d{4})(?:I(\d+))?")


@dataclass
class Sent:
    at: float
    volume: float
    external: float
    axes: dict

    @property
    def felt(self):
        return self.volume * self.external


class Judge:
    """Promises 2 to 5, 7 and 8 from the bytes alone, sharing no code with the limiter. External, if mapped, is V1."""

    def __init__(self, safety, slack_s=0):
        """`slack_s` is how far off the times may be, for lines that came over a real socket."""
        self._slack_s = slack_s
        self.safety, self.frames, self.expects_zero = safety, [], False
        self._forget()

    def _forget(self):
        self._recent, self._second = deque(), deque([(1.0, 0.0)])

    def take(self, now, line):
        commands = [COMMAND.fullmatch(word).groups() for word in line.split()]
        if self.expects_zero:
            assert line == "V00000"
        self.expects_zero = False
        if len(commands) == 1:
            assert commands[0][1:] == ("0000", None)
            self._forget()
            return
        *others, (_, digits, _), hold, fade = commands
        assert (hold, fade) == (("V0", digits, "250"), ("V0", "0000", "500"))
        axes = {id: int(value) / 10_000 for id, value, _ in others}
        frame = Sent(now, int(digits) / 10_000, axes.pop("V1", 1), axes)
        gap = now - self.frames[-1].at if self.frames else 0
        if gap > 0.25 + self._slack_s:
            self._forget()
        while self._recent and now - self._recent[0][0].at > 10 + self._slack_s:
            self._recent.popleft()
        self._judge_axes(frame, min(gap, 0.04) + self._slack_s)
        self._judge_volume(frame, min(gap, 0.04))
        self.frames.append(frame)

    def _judge_volume(self, frame, step):
        growth = self.safety.ramp_per_s * (step + self._slack_s) + ROUNDING
        assert frame.felt <= self.safety.max_volume
        assert frame.felt <= max((old.felt for old, _ in self._recent), default=0) + growth
        assert frame.felt <= (self._recent[-1][0].felt if self._recent else 0) + 1.5 * (step + self._slack_s) + ROUNDING
        self._second.append((step, frame.felt))
        while step > 0:
            span, felt = self._second.popleft()
            if span > step:
                self._second.appendleft((span - step, felt))
            step -= span
        mean = sum(span * felt for span, felt in self._second)
        assert mean <= max((old for _, old in self._recent), default=0) + growth
        self._recent.append((frame, mean))

    def _judge_axes(self, frame, step):
        for id, value in frame.axes.items():
            rate = self.safety.position_ramp_per_s if id[0] in "LRE" else self.safety.ramp_per_s
            covered = [old.axes[id] for old in self.frames[-1:] + [old for old, _ in self._recent] if id in old.axes]
            if (
                not covered
                or not min(covered) - rate * step - ROUNDING <= value <= max(covered) + rate * step + ROUNDING
            ):
                # A free move is allowed only in silence, and the volume must then start again from nothing.
                assert all(old.felt == 0 for old in self.frames[-30:] if frame.at - old.at < 0.09), f"{id} jumped"
                self._forget()


class Rig:
    def __init__(self, calibration=DEFAULTS, **safety):
        settings = Settings.model_validate({"safety": safety})
        self.now, self.lines = 1000.0, []
        self.stop_button = self.rest_answers = True
        self.restim = RestimModel(calibration, master=0.5)
        self.restim.start(0)
        self.judge = Judge(settings.safety)
        self.engine = Engine("primary", settings, self._write)
        self.engine.calibrate(calibration, None)
        self.connect()

    def connect(self):
        self.judge.expects_zero = True
        self.engine.on_connected()
        self.run(0.2)

    def _write(self, lines):
        for line in lines.splitlines():
            self.lines.append(line.decode())
            if self.judge:
                self.judge.take(self.now, line.decode())
            self.restim.receive(self.now, line)
        return True

    def run(self, seconds, tick=TICK):
        """The frames sent in that time."""
        first = len(self.judge.frames) if self.judge else 0
        for _ in range(round(seconds / tick)):
            self.now += tick
            if self.stop_button:
                self.engine.guards.saw_stop_button(self.now)
            status = RestimStatus(self.now, self.restim.playing, self.restim.master, self.restim.knob)
            self.engine.follow_restim(self.now, status if self.rest_answers else self.engine.restim, None)
            if self.engine.connected:
                self._write(self.engine.next_line(self.now))
        return self.judge.frames[first:] if self.judge else []

    def felt(self, seconds):
        return [frame.felt for frame in self.run(seconds)]

    def on(self, level=0.6, seconds=8):
        self.engine.arm(self.now)
        self.engine.set_level(level)
        self.run(seconds)
        return self

    def play(self, transition=None, duration=0, **axes):
        pattern = Pattern.model_validate({"name": "test", "duration": duration, "layers": [{"axes": axes}]})
        program = Program(name="test", patterns={"test": pattern})
        self.engine.player.play(self.now, source_of(program), Transition(**transition or {}))
