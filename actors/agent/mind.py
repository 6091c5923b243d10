"""Runs turns one at a time, for the chat and the loop, and keeps what they leave behind."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from actors.agent import api, prompt
from actors.agent.action_log import ActionLog
from actors.agent.evaluation import CASES
from actors.agent.hands import Hands
from actors.agent.history import History, read_history, trimmed
from actors.agent.providers import Providers, Thinker
from actors.agent.toolbox import Toolbox
from actors.agent.turn import Turn
from actors.device.api import GET_STATUS, READ_GUIDE
from actors.files import write_atomically
from actors.llm.api import Message
from actors.profiles import api as profiles
from actors.sensors.api import GET_SENSORS
from actors.settings.model import Settings
from bus import BusError, Client, Code, Empty, emit, log
from bus.api import CATALOGUE
from bus.declare import Spec

Say = Callable[[api.AgentEvent], object]
_ValueT = TypeVar("_ValueT")
_FACT_S = 3
_RETRY_S = 2


async def if_it_answers(call: Awaitable[_ValueT]) -> _ValueT | None:
    try:
        return await call
    except BusError:
        return None


class Mind:
    def __init__(
        self,
        bus: Client,
        keys: tuple[Client, Client],
        settings: Settings,
        folder: Path,
        learn_of_stops: Callable[[], Awaitable[object]],
    ) -> None:
        """`keys` are a model's and an observer's. `learn_of_stops` brings `disarms` up to date."""
        assert settings.restim
        self._bus, self._keys, self._settings = bus, keys, settings.agent
        self._instances = len(settings.restim.enabled)
        self._disk = ThreadPoolExecutor(1, "disk")
        self._file = folder / "history.json"
        self._catalogue: dict[str, Spec] = {}
        self._toolbox: Toolbox | None = None
        self._system = ""
        self._last_tick: list[Message] = []
        self._one_at_a_time = asyncio.Lock()
        self._is_unsaved = asyncio.Event()
        self._learn_of_stops = learn_of_stops
        self.disarms = 0
        self.providers = Providers(bus, settings)
        self.history = read_history(self._file)
        self.actions = ActionLog(folder / "actions.log", self._disk)

    def _learn_of(self, catalogue: list[Spec]) -> None:
        tools = {spec.name: spec for spec in catalogue if spec.toolset}
        if any(self._catalogue.get(name) != spec for name, spec in tools.items()):
            self._catalogue, self._toolbox = self._catalogue | tools, None

    async def chat(self, request: api.Chat, say: Say) -> api.ChatReply:
        disarms = self.disarms
        async with self._one_at_a_time:
            thinker = await self.providers.choose(request)
            briefing = await self._briefing(thinker, request.profile_name, request.message)
            profile_name = briefing.profile.name if briefing.profile else None
            turn = await self._turn(thinker, f"chat, {thinker.name}", request.profile_name, say, disarms)
            say(api.AgentEvent(type="asked", text=request.message))
            response = "This turn was interrupted."
            try:
                response, ended = await turn.take(request.message, briefing.text(), request.tool)
            except BusError:
                if len(turn.messages) == 1:  # Nothing happened, so the person can simply ask again.
                    turn.messages.clear()
                raise
            finally:
                if turn.messages:
                    turn.close(response)
                    self.history.messages = turn.earlier + turn.messages
                await self._save()
        return api.ChatReply(response=response, profile_name=profile_name, model=thinker.name, ended=ended)

    async def tick(self, request: api.LoopRequest, mode: str, say: Say) -> api.ChatReply:
        """It sees the chat, as what the person said there still holds, and adds nothing to it."""
        async with self._one_at_a_time:
            thinker = await self.providers.choose(request)
            said = [message.content for message in self.history.messages if message.role == "user"]
            briefing = await self._briefing(thinker, request.profile_name, said[-1] if said else "")
            who = f"loop ({mode}), {thinker.name}"
            turn = await self._turn(thinker, who, request.profile_name, say, self.disarms, mode)
            turn.earlier = turn.earlier + self._last_tick
            turn.calls_left = self._settings.max_tool_calls_per_tick
            response, ended = await turn.take(prompt.TICKS[mode], briefing.text())
            turn.close(response)
            self._last_tick = turn.messages
        return api.ChatReply(response=response, model=thinker.name, ended=ended)

    async def evaluate(self, request: api.ModelChoice) -> api.Evaluation:
        thinker, verdicts = await self.providers.choose(request), []
        for case in CASES:
            turn = await self._turn(thinker, "evaluation", None, lambda event: None, self.disarms)
            turn.earlier, turn.messages = [], [Message(role="user", content=case.message)]
            verdicts.append(case.judge(await turn.ask(case.briefing()), turn.toolbox))  # `ask` makes no call.
            await emit(verdicts[-1])
        return api.Evaluation(model=thinker.name, verdicts=verdicts)

    async def note_safe_word(self, message: str, response: str) -> None:
        async with self._one_at_a_time:
            said = [Message(role="user", content=message[:500]), Message(role="assistant", content=response)]
            self.history.messages = trimmed(self.history.messages + said, self._settings.context_tokens)
            await self._save()

    async def forget(self) -> None:
        async with self._one_at_a_time:
            self.history, self._last_tick = History(), []
            if not await self._save():
                raise BusError(Code.UNAVAILABLE, f"{self._file} cannot be written, so it still holds the history.")

    async def read_log(self, count: int) -> list[str]:
        return await asyncio.wrap_future(self._disk.submit(self.actions.latest, count))

    async def keep_saved(self) -> None:
        """What a full disk refused is written once it has room, and need not wait for another turn."""
        while True:
            await self._is_unsaved.wait()
            await asyncio.sleep(_RETRY_S)
            await self._save()

    async def close(self) -> None:
        async with self._one_at_a_time:
            if self._is_unsaved.is_set():
                await self._save()
            await self.providers.close()
            self._disk.shutdown()

    async def _save(self) -> bool:
        writing = self._disk.submit(write_atomically, self._file, self.history.model_dump_json())
        try:
            await asyncio.shield(asyncio.wrap_future(writing))
        except OSError as error:
            if not self._is_unsaved.is_set():
                log.error("the history cannot be saved", reason=error.strerror)
            self._is_unsaved.set()
            return False
        self._is_unsaved.clear()
        return True

    async def _turn(
        self, thinker: Thinker, who: str, profile: str | None, say: Say, disarms: int, mode: str | None = None
    ) -> Turn:
        if not self._system:
            guide = await self._bus.call(READ_GUIDE, Empty())
            # Only now, as the catalogue is megabytes that an agent nobody talks to can do without.
            await self._bus.subscribe(CATALOGUE, lambda event: self._learn_of(event.value))
            self._system = prompt.system_prompt(guide, self._settings.system_prompt_extra)
        self._toolbox = self._toolbox or Toolbox(self._catalogue.values(), self._settings, instances=self._instances)

        async def was_disarmed() -> bool:
            await self._learn_of_stops()  # The news of a disarm can come later than the next arming.
            return self.disarms != disarms

        limits: dict[str, Any] = {"watching": mode not in (None, "act"), "in_loop": mode is not None}
        hands = Hands(
            *self._keys,
            self._toolbox,
            self.history,
            self.actions,
            who,
            profile,
            was_disarmed,
            **limits,
        )
        earlier = self.history.messages
        return Turn(thinker, self._toolbox, self._system, earlier, hands.carry_out, hands.refused, say, **limits)

    async def profile(self, name: str | None) -> profiles.Profile | None:
        if name:
            return await self._bus.call(profiles.GET_PROFILE, profiles.ProfileName(name=name))
        return await if_it_answers(self._bus.call(profiles.GET_ACTIVE_PROFILE, Empty(), timeout_s=_FACT_S))

    async def _briefing(self, thinker: Thinker, profile_name: str | None, topic: str) -> prompt.Briefing:
        call, query = (
            self._bus.call,
            profiles.Recall(profile_name=profile_name, query=topic[:1000], limit=prompt.MEMORIES),
        )
        status, sensors, recalled, observations, profile = await asyncio.gather(
            if_it_answers(call(GET_STATUS, Empty(), timeout_s=_FACT_S)),
            if_it_answers(call(GET_SENSORS, Empty(), timeout_s=_FACT_S)),
            if_it_answers(call(profiles.RECALL, query, timeout_s=_FACT_S)),
            if_it_answers(call(profiles.LIST_OBSERVATIONS, profiles.InProfile(profile_name=profile_name))),
            self.profile(profile_name),
        )
        restriction = prompt.NO_TOOLS if not thinker.calls_tools else prompt.READ_ONLY if self.history.read_only else ""
        states = status.instances if status else None
        return prompt.Briefing(states, sensors, profile, recalled or [], observations or [], restriction)
