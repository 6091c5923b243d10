"""Each kind of thing that the system stores, and a ledger of what it acknowledged. No key is ever written twice."""

import asyncio
import itertools
import sqlite3
from contextlib import closing, suppress

from bus import BusError, Code

_KEPT = 10  # Older ones are checked and deleted, so that growing stores do not pass for a leak.


class Ledger:
    """A subclass can `write` a key, and says which of some keys are `stored` whole. It may be able to `delete`."""

    delete = None

    def __init__(self, system, doors, findings):
        self._system, self._call, self._findings = system, doors.call, findings
        self.name = type(self).__name__.lower()
        self._keys = (f"k{number}" for number in itertools.count())
        self._undeleted, self._acknowledged, self._deleted = [], set(), set()

    async def step(self):
        while self.delete and len(self._undeleted) > _KEPT:
            key = self._undeleted[0]
            await self._judge({key} & self._acknowledged)
            self._acknowledged.discard(key)  # If the call fails, it may be there or not.
            try:
                await self.delete(key)
                self._deleted.add(key)
            except BusError as error:
                if error.code is not Code.NOT_FOUND:
                    raise
            self._undeleted.pop(0)
        self._undeleted.append(key := next(self._keys))
        await self.write(key)
        self._acknowledged.add(key)
        return self.name

    async def verify(self):
        await self._judge(self._acknowledged, self._deleted)

    async def _judge(self, wanted, unwanted=frozenset()):
        stored = await self.stored(wanted | unwanted)
        self._findings.checked["writes"] += len(wanted) + len(unwanted)
        for keys, fault in ((wanted - stored, "lost"), (unwanted & stored, "deleted, but there")):
            if keys:
                self._findings.violation("writes", f"{self.name} {fault}: {', '.join(sorted(keys))}")


class Patterns(Ledger):
    async def write(self, key):
        layers = [{"axes": {"L0": {"amplitude": 0.3, "frequency": 1}}}]
        await self._call("save_pattern", pattern={"name": key, "description": key, "layers": layers})

    async def stored(self, keys):
        return {each["description"] for each in await self._call("list_patterns") if each["layer_count"] == 1}

    async def delete(self, key):
        await self._call("delete_pattern", name=key)


class Profiles(Ledger):
    async def write(self, key):
        await self._call("create_profile", name=key)
        await self._call("update_profile", name=key, notes=key)

    async def stored(self, keys):
        return {each["notes"] for each in await self._call("list_profiles")}

    async def delete(self, key):
        await self._call("delete_profile", name=key)


class Memories(Ledger):
    async def write(self, key):
        await self._call("remember", text=key)

    async def stored(self, keys):
        return {each["text"] for each in await self._all()}

    async def delete(self, key):
        ids = [each["id"] for each in await self._all() if each["text"] == key]
        await self._call("forget", memory_id=ids[0] if ids else key)

    async def _all(self):
        return (await self._call("get_profile", name="default"))["tags"]["memories"]


class Recordings(Ledger):
    """A start is a write too: what a crash or a full disk ends must be recovered."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._durations = {}

    async def write(self, key):
        await self._call("start_session", name=key)
        self._acknowledged.add(key)
        await asyncio.sleep(0.7)
        self._durations[key] = (await self._call("stop_session"))["duration_s"]

    async def stored(self, keys):
        def is_whole(each):
            if (duration_s := self._durations.get(each["name"])) is None:
                return True
            return each["files"] and each["duration_s"] == duration_s

        return {each["name"] for each in await self._call("list_sessions") if is_whole(each)}

    async def delete(self, key):
        await self._call("delete_session", name=key)


class Adrs(Ledger):
    async def write(self, key):
        await self._call("save_adr", id=key, title="Keep it", decision=key)

    async def stored(self, keys):
        return {each["decision"] for each in (await self._call("list_adrs"))["adrs"]}


class Decisions(Ledger):
    async def write(self, key):
        await self._call("record_decision", entity_name="brew_tea", action="edit", related_entities=["boil"], notes=key)

    async def stored(self, keys):
        """No operation lists them."""
        with closing(sqlite3.connect(f"{(self._system.home / 'brain.db').as_uri()}?mode=ro", uri=True)) as db:
            return {notes for (notes,) in db.execute("SELECT notes FROM decisions")}


class Summaries(Ledger):
    async def write(self, key):
        await self._call("ingest", node_id=key, node_name=key, code=f"def {key}(a, b):\n    return a + b\n")

    async def stored(self, keys):
        found = set()
        for key in keys:
            try:
                if (await self._call("get_summary", node_id=key))["summary"]:
                    found.add(key)
            except BusError as error:
                if not error.message.startswith("No summary"):
                    raise
        return found

    async def delete(self, key):
        await self._call("forget_summary", node_id=key)


async def unfinished_recordings(doors):
    with suppress(BusError):
        await doors.call("stop_session")
    return [each for each in await doors.call("list_sessions") if each.get("error") or not each["files"]]


def damage_in(folder):
    """Of the databases of a system that has stopped."""
    for path in sorted(
        path for path in folder.rglob("*") if path.suffix == ".db" or path.suffix.startswith(".vectors")
    ):
        if path.name.endswith(("-wal", "-shm", "-lock")):
            continue
        try:
            with closing(sqlite3.connect(path)) as db:
                verdict = db.execute("PRAGMA integrity_check").fetchone()[0]
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        yield path.name, None if verdict == "ok" else verdict
