"""The recorder: the one writer of the recordings' folder, and the door through which funscripts are replayed."""

import asyncio
import base64
import errno
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from actors.device.api import PLAY_SCRIPT, PlayScript
from actors.engine import api as engine
from actors.profiles import api as profiles
from actors.recorder import api, folder, replay
from actors.recorder.journal import SUFFIX, Header, Journal
from actors.recorder.recording import Recording
from actors.settings.model import Settings
from bus import Actor, BusError, Code, Empty, Place, emit, handles, log

_SLOW_S = 2  # The engine refuses a command that was asked for long ago.
_RETRY_S = 2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_PIECE_BYTES = 48 << 10
_NEVER = datetime.fromtimestamp(0, UTC)


@contextmanager
def _file_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Check its permissions and the free space. An unfinished recording is kept, and finished later."
        raise BusError(Code.UNAVAILABLE, f"{error.filename or 'A recording'}: {error.strerror}. {advice}") from None


class Recorder(Actor):
    def __init__(self, place: Place, settings: Settings) -> None:
        super().__init__(place)
        assert settings.restim
        self._restim, self._auto_name = settings.restim, settings.sessions.auto_name
        self._folder = settings.sessions.directory
        self._os_lock = FileLock(self._folder / ".recorder.lock", timeout=0, thread_local=False)
        self._changing = asyncio.Lock()
        self._running: dict[str, Recording] = {}  # By instance.
        self._unfinished: dict[Journal, bool] = {}  # Whether a crash ended it.
        self._has_unfinished = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._unfinished = {Journal(path): True for path in self._folder.glob(f"*{folder.JOURNAL}")}
        async with self.alongside(self._keep_finishing()):
            yield
        async with self._changing:
            await asyncio.gather(*map(self._finish, list(self._running)), return_exceptions=True)
        await self._finish_the_rest()

    @handles(api.START_SESSION)
    async def start(self, request: api.StartSession) -> api.Started:
        return await asyncio.shield(self._start(request))  # Half a start would leave a journal that nobody owns.

    @handles(api.STOP_SESSION)
    async def stop_session(self, request: api.StopSession) -> api.Session:
        return await asyncio.shield(self._stop(request))

    async def _start(self, request: api.StartSession) -> api.Started:
        instance, wanted = self._restim.one(request.instance), (request.name or "").strip()
        if not (wanted or self._auto_name):
            raise BusError(Code.REJECTED, "Give a name, since sessions.auto_name is off.")
        suffixes = await self._suffixes(instance)
        async with self._changing:
            with _file_faults():
                self._own_folder()
                name = await asyncio.to_thread(folder.free_name, self._folder, wanted, datetime.now(UTC))
                if instance in self._running:
                    await self._finish(instance)
                header = Header(instance_id=instance, started_at=datetime.now(UTC), suffixes=suffixes)
                journal = Journal(self._folder / (name + folder.JOURNAL))
                await asyncio.to_thread(journal.begin, header)
            self._running[instance] = Recording(self.bus, journal, header, request.profile_name)
        return api.Started(name=name, instance=instance)

    async def _stop(self, request: api.StopSession) -> api.Session:
        instance = self._restim.one(request.instance)
        async with self._changing:
            if instance not in self._running:
                raise BusError(Code.NOT_FOUND, f"{instance} is not being recorded. start_session begins a recording.")
            with _file_faults():
                return await self._finish(instance, request.profile_name)

    @handles(api.LIST_SESSIONS)
    async def sessions(self, request: Empty) -> list[api.Session]:
        def read() -> list[api.Session]:
            return [self._session_of(each) for each in folder.sets_in(self._folder).values()]

        async with self._changing:
            with _file_faults():
                return sorted(await asyncio.to_thread(read), key=lambda each: each.started_at or _NEVER, reverse=True)

    @handles(api.GET_SESSION)
    async def session(self, request: api.SessionName) -> api.Session:
        async with self._changing:
            with _file_faults():
                return await asyncio.to_thread(lambda: self._session_of(folder.find(self._folder, request.name)))

    @handles(api.DELETE_SESSION)
    async def delete(self, request: api.SessionName) -> api.Deleted:
        async with self._changing:
            with _file_faults():
                found = await asyncio.to_thread(folder.find, self._folder, request.name)
                if self._session_of(found).recording:
                    raise BusError(Code.CONFLICT, f"{found.name} is being recorded. Stop it first.")
                self._own_folder()
                self._unfinished = {each: how for each, how in self._unfinished.items() if each.path != found.journal}
                await asyncio.to_thread(found.delete)
        return api.Deleted(name=found.name)

    @handles(api.GET_SESSION_CURVES)
    async def curves(self, request: api.CurvesRequest) -> api.Curves:
        loaded = await self._load(lambda: folder.find(self._folder, request.name), self._restim.one(None))
        return await asyncio.to_thread(replay.curves_for, loaded, request)

    @handles(api.DOWNLOAD_SESSION)
    async def download(self, request: api.SessionName) -> api.Archive:
        with _file_faults():
            found = await asyncio.to_thread(folder.find, self._folder, request.name)
            content = await asyncio.to_thread(found.zipped)
        for start in range(0, len(content), _PIECE_BYTES):
            await emit(api.Piece(base64=base64.b64encode(content[start : start + _PIECE_BYTES]).decode()))
        return api.Archive(file=f"{found.name}.zip")

    @handles(api.REPLAY_SESSION)
    async def replay_session(self, request: api.Replay) -> api.Replaying:
        return await self._replay(lambda: folder.find(self._folder, request.name), request)

    @handles(api.REPLAY_FILES)
    async def replay_files(self, request: api.ReplayFiles) -> api.Replaying:
        return await self._replay(lambda: folder.find_beside(request.path), request)

    async def _replay(
        self, find: Callable[[], folder.ScriptSet], request: api.Replay | api.ReplayFiles
    ) -> api.Replaying:
        instance, began = self._restim.one(request.instance), time.monotonic()
        loaded = await self._load(find, instance)
        level = (await self.bus.call(engine.STATE, Empty(), to=engine.PREFIX + instance)).level
        script, duration_s, note = await asyncio.to_thread(replay.script_for, loaded, request.start_s, level)
        try:
            done = await self.bus.call(PLAY_SCRIPT, PlayScript(script=script, instance=instance))
        except BusError as error:
            if (took_s := time.monotonic() - began) < _SLOW_S:
                raise
            advice = f"Reading the scripts took {took_s:.0f} s. They are in memory now, so another try is quicker."
            raise BusError(error.code, f"{error.message} {advice}") from None
        return api.Replaying(**dict(done), duration_s=duration_s, note=note)

    async def _load(self, find: Callable[[], folder.ScriptSet], instance: str) -> replay.Loaded:
        suffixes = await self._suffixes(instance)
        with _file_faults():
            return await asyncio.to_thread(lambda: replay.load(find(), suffixes))

    async def _suffixes(self, instance: str) -> dict[str, str]:
        """The names under which this owner's Restim loads each axis, where they make distinct file names."""
        suffixes = dict(replay.DEFAULT_SUFFIXES)
        with suppress(BusError):  # An engine that is restarting must not keep a recording from starting.
            owners = await self.bus.call(engine.FUNSCRIPT_NAMES, Empty(), to=engine.PREFIX + instance)
            suffixes |= {key: name for key, name in owners.items() if re.fullmatch(SUFFIX, name)}
        distinct = len({name.lower() for name in suffixes.values()}) == len(suffixes)
        return suffixes if distinct else replay.DEFAULT_SUFFIXES

    def _session_of(self, scripts: folder.ScriptSet) -> api.Session:
        running = (each for each in self._running.values() if folder.folded(each.name) == folder.folded(scripts.name))
        return (next(running, None) or scripts).session()

    def _own_folder(self) -> None:
        """Not at the start, so that a system that never records makes no folder."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._os_lock.acquire()
        except Timeout:
            advice = "Stop it, or set another sessions.directory."
            raise BusError(Code.CONFLICT, f"Another Synapse records into {self._folder}. {advice}") from None

    async def _finish(self, instance: str, profile_name: str | None = None) -> api.Session:
        recording = self._running.pop(instance)
        try:
            session = await recording.finish()
        except OSError:
            self._unfinished[recording.journal] = False
            self._has_unfinished.set()
            raise
        count = profiles.SessionCount(
            profile_name=profile_name or recording.profile_name, duration_s=session.duration_s or 0
        )
        try:
            await self.bus.call(profiles.COUNT_SESSION, count, timeout_s=2)
        except BusError as error:
            session.error = f"It is saved, but no profile counted it. {error.message}"
        return session

    async def _keep_finishing(self) -> None:
        """A disk that was full may have room later."""
        while True:
            await self._finish_the_rest()
            if not self._unfinished:
                self._has_unfinished.clear()
                await self._has_unfinished.wait()
            await asyncio.sleep(_RETRY_S)

    async def _finish_the_rest(self) -> None:
        async with self._changing:
            for journal, recovered in list(self._unfinished.items()):
                try:
                    self._own_folder()
                    await asyncio.to_thread(journal.finish, recovered=recovered)
                    log.warning("finished a recording that a crash or a full disk had left")
                except (BusError, OSError, ValueError) as error:
                    if isinstance(error, OSError) and error.errno in _NO_ROOM:
                        continue
                    log.error("a recording could not be finished", file=journal.path.name, reason=type(error).__name__)
                del self._unfinished[journal]
