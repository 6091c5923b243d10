"""The launcher: runs the table, replaces what dies or hangs, and takes everything down with it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any

from actors.installed import build
from actors.launcher import api
from actors.launcher.child import Child
from actors.launcher.outsider import Outsider
from actors.launcher.tracked import Tracked
from actors.runtime import LAUNCHER, connection_file
from actors.settings.load import load
from actors.settings.model import FileSettings, Settings
from actors.table import processes
from bus import Actor, BusError, Code, Empty, Event, Place, Role, handles, log
from bus.api import PING, ROSTER, Member
from bus.connection import HUB
from bus.declare import validated

_CHECK_S = _PING_S = 0.25
# Checks are counted, not timed, so a launcher that was itself suspended kills nothing on waking.
_CHECKS_TO_START = 240
_CHECKS_TO_REJOIN = 40
_CHECKS_FOR_HUB = 3  # Our link has by then missed its beats for seconds.
_REPLY_TRAVELS_S = 0.2  # Before a reload restarts the processes that carry its reply.
_PRIVATE = ("key", "token", "device_address", "system_prompt_extra")
_LOGIN_OR_QUERY = re.compile(r"(?<=://).*@|\?.*")


def _without_secrets(value: Any) -> Any:
    if isinstance(value, str):
        return _LOGIN_OR_QUERY.sub("", value) if "://" in value else value
    if not isinstance(value, dict):
        return value
    return {name: _without_secrets(inner) for name, inner in value.items() if not name.endswith(_PRIVATE)}


def _end_unless_starved(child: Tracked) -> None:
    """Bulk work yields to every other program. A new process would get no more time, and would begin again."""
    if child.absent_checks > _CHECKS_TO_START or not child.is_starved():
        child.kill("stopped answering")


class Launcher(Actor):
    """Hold `only_copy(LAUNCHER)` around it. Another supervisor runs the processes named in `outside`."""

    mailbox = 10_000

    def __init__(self, settings: Settings, outside: Collection[str] = ()) -> None:
        super().__init__(Place(LAUNCHER, connection_file(), Role.PERSON))
        self._settings = settings
        self._outside = set(outside)
        self._restarted_for: dict[str, int] = {}
        self._changed = asyncio.Event()
        self._children: dict[str, Tracked] = {}
        self._turned_off: set[str] = set()
        self._build = build()
        self._turned_on: dict[str, object] = {}
        self._applying = asyncio.Lock()
        self._members: dict[str, Member] = {}
        self._doors: list[api.Door] | None = None
        self._staying = 0
        self._last_left_at = time.monotonic()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.bus.subscribe(ROSTER, self._on_roster)
        await self.bus.subscribe(api.DOORS, self._on_doors)
        async with asyncio.TaskGroup() as self._tasks:
            await self._apply(self._settings)
            watch = self._tasks.create_task(self._watch())
            try:
                yield
            finally:
                watch.cancel()
                await self._applying.acquire()
                await asyncio.gather(*(child.let_go() for child in self._children.values() if child.name != HUB))
                await self._children[HUB].let_go()

    async def settled(self) -> api.SystemStatus:
        """Wait until each process serves, is idle, or is not to be expected soon."""
        final = ("ready", "idle", *api.FAILING)
        await self._until(
            lambda: (
                bool(self._children)
                and all(child.state in final for child in self._children.values())
                and self._has_doors()
            )
        )
        return self._status()

    @handles(api.LIST_ACTORS)
    async def list_actors(self, request: Empty) -> api.SystemStatus:
        async def ping(actor: api.ActorStatus) -> None:
            began = time.perf_counter()
            with suppress(BusError):
                # The hub answers no calls, so its figure is that of a call to ourselves.
                await self.bus.call(PING, Empty(), to=LAUNCHER if actor.name == HUB else actor.name, timeout_s=_PING_S)
                actor.latency_ms = round((time.perf_counter() - began) * 1000, 2)

        status = self._status()
        await asyncio.gather(*(ping(actor) for actor in status.actors if actor.state == "ready"))
        return status

    def _status(self) -> api.SystemStatus:
        guests = [
            api.ActorStatus(name=member.name, pid=member.pid, state=member.state)
            for member in self._members.values()
            if member.name not in (LAUNCHER, *self._children)
            and not (member.state == "gone" and member.name in self._turned_off)
        ]
        return api.SystemStatus(
            actors=[self._status_of(child) for child in self._children.values()] + guests,
            doors=self._doors or [],
            supervised=bool(self._outside),
            settings_file=self._settings.file and str(self._settings.file),
            version=self._build,
        )

    def _status_of(self, child: Tracked) -> api.ActorStatus:
        status = child.status()
        if isinstance(child, Outsider) and self._differs(child):
            status.state, status.last_error = "outdated", "it runs with other settings than the launcher"
        return status

    def _differs(self, outsider: Outsider) -> bool:
        return outsider.differs_from(processes(self._settings)[outsider.name].digest(self._settings))

    @handles(api.WAKE_ACTOR)
    async def wake(self, request: api.ActorName) -> Empty:
        if (child := self._children.get(request.name)) is None:
            raise BusError(Code.NOT_FOUND, f"These settings run no process named {request.name}.")
        child.start(self._tasks)
        await self._until(lambda: child.state != "starting" and not (child.state == "ready" and self._has_left(child)))
        if child.state == "idle":  # It was on its way out when we were asked.
            child.start(self._tasks)
            await self._until(lambda: child.state != "starting")
        if child.state != "ready":
            reason = child.status().last_error
            raise BusError(Code.UNAVAILABLE, f"{child.name} is restarting ({reason}). Try again shortly.")
        return Empty()

    @handles(api.STAY)
    async def stay(self, request: Empty) -> Empty:
        self._staying += 1
        try:
            return await asyncio.Future[Empty]()
        finally:
            self._staying -= 1
            self._last_left_at = time.monotonic()

    @handles(api.SHUT_DOWN)
    def shut_down(self, request: Empty) -> Empty:
        if self._outside:
            raise BusError(Code.CONFLICT, api.STOP_THE_SUPERVISOR)
        self.stop()
        return Empty()

    @handles(api.GET_SETTINGS)
    def get_settings(self, request: Empty) -> dict[str, Any]:
        shown: dict[str, Any] = _without_secrets(
            self._settings.model_dump(mode="json", include=set(FileSettings.model_fields))
        )
        return shown

    @handles(api.RELOAD_SETTINGS)
    def reload_settings(self, request: Empty) -> api.Restarting:
        if self._settings.file is None or self._settings.only_part or self.bus.ended.done():
            return api.Restarting(restarting=[])
        new = self._read_again()
        self._restarted_for.clear()
        self._tasks.create_task(self._apply(new, after_s=_REPLY_TRAVELS_S))
        return api.Restarting(restarting=self._outdated_by(new))

    def _read_again(self) -> Settings:
        new = load(self._settings.file)
        self._turned_on = {name: section for name, section in self._turned_on.items() if getattr(new, name) is None}
        return new.model_copy(update={"linger_s": self._settings.linger_s, **self._turned_on})

    def _on_found(self, outsider: Outsider) -> None:
        """If the file was edited between our start and its, all go by the file as it is now."""
        if not self._differs(outsider):
            self._restarted_for.pop(outsider.name, None)
        elif not self.bus.ended.done():
            log.warning("runs with other settings than the launcher", name=outsider.name)
            with suppress(BusError):
                self._tasks.create_task(self._apply(self._read_again(), for_a_free_port=False))

    @handles(api.TURN_ON)
    async def turn_on(self, request: api.Part) -> api.SystemStatus:
        if getattr(self._settings, request.name) is None:
            section = getattr(validated(FileSettings, {request.name: request.settings}), request.name)
            rows = processes(self._settings)
            if any(request.name in rows[name].reads for name in self._outsiders_under(self._settings)):
                advice = f"Add `{request.name}:` to the settings file, and run `synapse call reload_settings`."
                raise BusError(Code.CONFLICT, f"Under a supervisor, only the file can turn this part on. {advice}")
            self._turned_on[request.name] = section
            # Not this call's own work, which a caller that hangs up would cancel halfway.
            await asyncio.shield(
                self._tasks.create_task(self._apply(self._settings.model_copy(update=self._turned_on)))
            )
        return await self.settled()

    def _outsiders_under(self, settings: Settings) -> set[str]:
        """Those of a part that is not in the file wait for it in vain, so we run our own."""
        return self._outside & processes(settings.model_copy(update=dict.fromkeys(self._turned_on))).keys()

    def _outdated_by(self, settings: Settings, *, for_a_free_port: bool = True) -> list[str]:
        def is_outdated(name: str, child: Tracked) -> bool:
            if name not in rows or isinstance(child, Outsider) != (name in outsiders):
                return True
            if name == "gateway" and for_a_free_port and any(door.error for door in self._doors or ()):
                return True
            digest = rows[name].digest(settings)
            if isinstance(child, Outsider):  # Once: if that does not help, it is given other variables than we are.
                return child.differs_from(digest) and self._restarted_for.get(name) != digest
            return digest != rows[name].digest(self._settings)

        rows, outsiders = processes(settings), self._outsiders_under(settings)
        return [name for name, child in self._children.items() if is_outdated(name, child)]

    async def _apply(self, settings: Settings, after_s: float = 0, *, for_a_free_port: bool = True) -> None:
        await asyncio.sleep(after_s)
        if self.bus.ended.done():
            return
        async with self._applying:
            outdated = self._outdated_by(settings, for_a_free_port=for_a_free_port)
            rows, outsiders = processes(settings), self._outsiders_under(settings)
            self._restarted_for |= {name: rows[name].digest(settings) for name in outsiders.intersection(outdated)}
            await asyncio.gather(*(self._children[name].stop() for name in outdated))
            self._turned_off |= self._children.keys() - rows.keys()
            if "gateway" in outdated:
                self._doors = None
            kept = {name: child for name, child in self._children.items() if name not in outdated}
            self._settings, self._children = settings, {}
            for name, row in rows.items():
                new: Tracked = Child(name, settings, row, self._changed)
                if name in outsiders:
                    new = Outsider(name, self._changed, self._on_found)
                self._children[name] = kept.get(name, new)
                if name in outsiders or not row.on_demand:
                    self._children[name].start(self._tasks)

    def _has_left(self, child: Tracked) -> bool:
        member = self._members.get(child.name)
        return member is not None and member.state != "ready"

    def _has_doors(self) -> bool:
        return self._doors is not None or self._children["gateway"].state in api.FAILING

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def _on_roster(self, event: Event[list[Member]]) -> None:
        self._members = {member.name: member for member in event.value}
        for child in self._children.values():
            self._judge(child)
        self._changed.set()

    def _on_doors(self, event: Event[list[api.Door]]) -> None:
        self._doors = event.value
        self._changed.set()

    def _judge(self, child: Tracked) -> None:
        if not (child.pid and self.bus.up):
            return
        member = self._members.get(child.name)
        state = member.state if member and member.joined_at >= child.started_at else None
        if child.name == HUB or state == "ready":
            child.mark_ready()
        elif state == "hung":
            _end_unless_starved(child)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_S)
            for child in self._children.values():
                # Without a hub, nothing is known of the others.
                if child.pid and (self.bus.up or child.name == HUB):
                    child.absent_checks += 1
                    self._judge(child)
                    patience = _CHECKS_FOR_HUB if child.name == HUB else _CHECKS_TO_REJOIN
                    if child.absent_checks > (patience if child.state == "ready" else _CHECKS_TO_START):
                        _end_unless_starved(child)
            linger_s = self._settings.linger_s
            if linger_s is not None and not self._staying and time.monotonic() - self._last_left_at > linger_s:
                log.info("stopping, since the last client has left")
                self.stop()
