"""The agent's process: takes messages, runs the loop, and ends both at a stop."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, closing
from contextvars import Context

from actors.agent import api
from actors.agent.feed import Feed
from actors.agent.mind import Mind, Say, if_it_answers
from actors.agent.safe_word import SafeWords, stop_for
from actors.device.api import GET_STATUS
from actors.device.stop_lanes import StopLanes
from actors.engine.api import ENGINE_STATE, PREFIX, EngineState
from actors.home import make_home
from actors.settings.model import Settings
from actors.setup.api import Provider
from bus import Actor, BusError, Client, Code, Empty, Place, Role, emit, handles, log
from bus.api import ROSTER, Member

_MAX_WAITING = 8  # Well under the mailbox, so that a safe word gets in.
_STOPPED = "The device was stopped, which ended this turn."
_TurnTask = asyncio.Task[api.ChatReply]


class Agent(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        self._settings = settings
        self._safe_words = SafeWords(settings.agent.safe_words)
        self._feed = Feed()
        self._chats: set[_TurnTask] = set()
        self._tick: _TurnTask | None = None
        self._looping: asyncio.Task[None] | None = None
        self._loop = api.Loop(mode=settings.agent.loop_mode, interval_s=settings.agent.loop_interval_s)
        self._last_seen: dict[str, EngineState] = {}
        self._engines: set[tuple[str, int | None]] = set()
        self._halts = self._safe_words_heard = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        (folder := make_home() / "agent").mkdir(mode=0o700, exist_ok=True)
        with (
            Client(self.place.file, Role.MODEL) as model_key,
            Client(self.place.file, Role.OBSERVER) as observer_key,
            closing(StopLanes(self.place.file, self.place.role)) as self._lanes,
        ):
            self._mind = Mind(self.bus, (model_key, observer_key), self._settings, folder, self._learn_of_stops)
            await self.bus.subscribe(ENGINE_STATE, lambda event: self._count_stops([event.value]))
            await self.bus.subscribe(ROSTER, lambda event: self._miss_engines(event.value))
            await asyncio.gather(model_key.connected(1), observer_key.connected(1))
            self._announce()
            async with self.alongside(self._mind.keep_saved()):
                yield
            self._end_loop()
            self._end_turns()
            await self._mind.close()

    @handles(api.CHAT)
    async def chat(self, request: api.Chat) -> api.ChatReply:
        if word := self._safe_words.found_in(request.message):
            return await asyncio.shield(self._heed(word, request))
        if not request.message.strip():
            raise BusError(Code.INVALID, "message: is empty.")
        if len(request.message) > api.MAX_MESSAGE_CHARACTERS:
            raise BusError(Code.TOO_LARGE, f"A message has at most {api.MAX_MESSAGE_CHARACTERS} characters.")
        if await self._safe_word_overtook():
            return api.ChatReply(response=_STOPPED, ended="stopped")
        if len(self._chats) >= _MAX_WAITING:
            raise BusError(Code.BUSY, f"{_MAX_WAITING} messages are waiting for an answer. A safe word still works.")
        if self._tick:
            self._tick.cancel()  # A person does not wait for a routine check.
        events: asyncio.Queue[api.AgentEvent | None] = asyncio.Queue()

        def say(event: api.AgentEvent) -> None:
            self._feed.tell(event)
            events.put_nowait(event)

        turn = asyncio.create_task(self._told(lambda: self._mind.chat(request, say), say))
        self._chats.add(turn)
        turn.add_done_callback(lambda _: events.put_nowait(None))
        halts = self._halts
        try:
            while event := await events.get():
                await emit(event)
        finally:
            self._chats.remove(turn)
            turn.cancel()
        if turn.cancelled():
            why = _STOPPED if self._halts != halts else "This turn was ended."
            self._feed.tell(api.AgentEvent(type="message", role="assistant", text=why))
            return api.ChatReply(response=why, ended="stopped", read_only=self._mind.history.read_only)
        return turn.result().model_copy(update={"read_only": self._mind.history.read_only})

    @handles(api.HISTORY)
    def history(self, request: Empty) -> list[api.ChatMessage]:
        return self._mind.history.as_chat()

    @handles(api.CLEAR_HISTORY)
    async def clear_history(self, request: Empty) -> api.Cleared:
        self._end_turns()
        await self._mind.forget()
        self._mind.actions.write("person", "cleared the history")
        self._announce()
        return api.Cleared()

    @handles(api.START_LOOP)
    async def start_loop(self, request: api.LoopRequest) -> api.LoopStarted:
        overtaken, disarms = await self._safe_word_overtook(), self._mind.disarms
        thinker = await self._mind.providers.choose(request)
        await self._mind.profile(request.profile_name)
        if overtaken or disarms != self._mind.disarms:
            raise BusError(Code.CONFLICT, "A stop came first, so the loop was not started.")
        if self._looping:
            return api.LoopStarted(status="already_running", **dict(self._loop))
        settings = self._settings.agent
        mode, interval_s = request.mode or settings.loop_mode, request.interval_s or settings.loop_interval_s
        self._loop = api.Loop(running=True, mode=mode, interval_s=interval_s, model=thinker.name)
        self._looping = asyncio.create_task(self._keep_ticking(request, self._loop), context=Context())
        self._mind.actions.write("person", f"started the loop: {mode}, every {interval_s:g} s")
        self._announce()
        return api.LoopStarted(status="started", **dict(self._loop))

    @handles(api.STOP_LOOP)
    def stop_loop(self, request: Empty) -> api.LoopStopped:
        if not self._end_loop():
            return api.LoopStopped(status="not_running")
        self._mind.actions.write("person", "stopped the loop")
        return api.LoopStopped(status="stopped")

    @handles(api.LOOP_STATUS)
    def loop_status(self, request: Empty) -> api.Loop:
        return self._loop

    @handles(api.PROVIDERS)
    async def providers(self, request: Empty) -> list[Provider]:
        return await self._mind.providers.found()

    @handles(api.READ_LOG)
    async def read_log(self, request: api.LogRequest) -> list[str]:
        return await self._mind.read_log(request.limit)

    @handles(api.WATCH)
    async def watch(self, request: Empty) -> Empty:
        await self._feed.stream()
        return Empty()

    @handles(api.EVALUATE)
    async def evaluate(self, request: api.ModelChoice) -> api.Evaluation:
        return await self._mind.evaluate(request)

    async def _heed(self, word: str, request: api.Chat) -> api.ChatReply:
        self._safe_words_heard += 1
        self._halt()
        reply = await stop_for(word, self._lanes)
        self._mind.actions.write("person", reply.response)
        self._feed.tell(api.AgentEvent(type="asked", text=request.message[: api.MAX_MESSAGE_CHARACTERS]))
        self._feed.tell(api.AgentEvent(type="message", role="assistant", text=reply.response))
        await self._mind.note_safe_word(request.message, reply.response)
        return reply

    async def _safe_word_overtook(self) -> bool:
        """Learns of the stops so far, whose news may still be on its way and must not end what begins after them."""
        heard = self._safe_words_heard
        await self._learn_of_stops()
        return heard != self._safe_words_heard

    async def _learn_of_stops(self) -> None:
        if status := await if_it_answers(self.bus.call(GET_STATUS, Empty(), timeout_s=1)):
            self._count_stops(
                state for state in status.instances if state.connected or state.emergency_stops or state.disarms
            )

    def _count_stops(self, states: Iterable[EngineState]) -> None:
        for state in states:
            before, self._last_seen[state.id] = self._last_seen.get(state.id, state), state
            if state.emergency_stops > before.emergency_stops:
                self._halt()
            if state.disarms > before.disarms:
                self._lose_the_right_to_act()

    def _lose_the_right_to_act(self) -> None:
        """What was asked for before a disarm must not act after the next arming."""
        self._mind.disarms += 1
        if self._loop.mode == "act" and self._end_loop():
            self._mind.actions.write("disarm", "ended the loop")

    def _miss_engines(self, roster: list[Member]) -> None:
        """An engine that is away cannot tell us of a stop, so its going counts as one."""
        ready = {(each.name, each.pid) for each in roster if each.name.startswith(PREFIX) and each.state == "ready"}
        if self._engines - ready:
            self._halt("the loss of an engine")
        self._engines = ready

    def _halt(self, cause: str = "emergency stop") -> None:
        self._halts += 1
        self._mind.disarms += 1
        if self._looping or any(not (turn.done() or turn.cancelling()) for turn in self._chats):
            self._mind.actions.write(cause, "ended the loop" if self._looping else "ended the turn")
        self._end_loop()
        self._end_turns()

    def _end_turns(self) -> None:
        for turn in (*self._chats, self._tick):
            if turn and turn is not asyncio.current_task():
                turn.cancel()

    def _end_loop(self) -> bool:
        if not (looping := self._looping):
            return False
        self._looping, self._loop.running = None, False
        looping.cancel()
        if self._tick and self._tick is not asyncio.current_task():
            self._tick.cancel()
        self._announce()
        return True

    async def _keep_ticking(self, request: api.LoopRequest, loop: api.Loop) -> None:
        def say(event: api.AgentEvent) -> None:
            self._feed.tell(event.model_copy(update={"source": "loop"}))

        while True:
            due = time.monotonic() + loop.interval_s
            if not self._chats:
                loop.tick_count, loop.last_tick_at = loop.tick_count + 1, time.time()
                tick = asyncio.create_task(self._told(lambda: self._mind.tick(request, loop.mode, say), say))
                self._tick = tick
                await asyncio.wait([tick])
                error = None if tick.cancelled() else tick.exception()
                loop.last_error = str(error) if error else None
                if error and not isinstance(error, BusError):
                    log.error("a tick failed", exc_info=error)
            await asyncio.sleep(due - time.monotonic())

    async def _told(self, take: Callable[[], Awaitable[api.ChatReply]], say: Say) -> api.ChatReply:
        try:
            reply = await take()
        except BusError as error:
            self._mind.providers.choose_afresh()
            say(api.AgentEvent(type="error", text=error.message))
            raise
        finally:
            self._announce()
        say(api.AgentEvent(type="message", role="assistant", text=reply.response))
        if reply.ended == "stopped":
            self._halt()
        return reply

    def _announce(self) -> None:
        words, read_only = self._settings.agent.safe_words, self._mind.history.read_only
        self.bus.publish(api.STATE, api.AgentState(safe_words=words, read_only=read_only, loop=self._loop))
