"""The mixed load. A job is one step, which returns the name of the work that it achieved, if any."""

import itertools
import random as randomness

from actors.files import write_atomically
from tests.chaos import writes
from tests.chaos.stage import FILES


class Sources:
    """A person edits notes and code. Each edit has a word of its own, which the indexes must come to know."""

    def __init__(self, system, doors, random):
        self._system, self._call, self._random = system, doors.call, random
        self._words = (f"w{number}x" for number in itertools.count())
        self._notes, self._parts = {}, {}

    async def edit(self):
        # Some files are edited seldom, so that an edit that was missed is not covered up by the next.
        number, word = min(FILES - 1, int(self._random.expovariate(1))), next(self._words)
        self._notes[f"note{number}.md"] = self._parts[f"part{number}.py"] = word
        write_atomically(self._system.vault / f"note{number}.md", f"# Note {number}\n\nHow to brew oolong: {word}.\n")
        write_atomically(self._system.repo / f"part{number}.py", f"def {word}(cup):\n    return brew_tea(cup)\n")
        return "edits"

    async def stale(self):
        """The files whose last edit is not found."""
        stale = []
        for path, word in self._notes.items():
            if not any(hit["path"].endswith(path) and word in hit["snippet"] for hit in await self._search(word)):
                stale.append(path)
        for path, word in self._parts.items():
            if not any(each["name"] == word for each in (await self._call("find_symbol", symbol=word))["definitions"]):
                stale.append(path)
        return stale

    def _search(self, word):
        return self._call("search_notes", q=word)


class Reads:
    def __init__(self, doors):
        self._doors, self._call, self._numbers = doors, doors.call, itertools.count()

    async def search(self):
        return await self._call("search_notes", q="oolong") and "searches"

    async def hybrid_search(self):
        return await self._call("search_notes", q="tea", hybrid=True) and "hybrid searches"

    async def context(self):
        return "brew_tea" in await self._call("get_context", task="brew the tea") and "contexts"

    async def generate(self):
        await self._call("wake_actor", name="llm.0")
        messages = [{"role": "user", "content": f"Say {next(self._numbers)}."}]
        return (await self._call("llm.0.generate", messages=messages, max_tokens=4))["text"] and "model answers"

    async def embed(self):
        return (await self._call("embed", input="oolong"))["dim"] and "embeddings"

    async def models(self):
        await self._call("wake_actor", name="models")
        return (await self._call("list_models"))["backend"] and "model lists"

    async def chat(self):
        return (await self._call("agent_chat", message="Go on."))["ended"] == "answered" and "chats"

    async def sensor(self):
        return (await self._call("get_sensor", name="heart_rate"))["value"] is not None and "readings"

    async def watch(self):
        return await self._doors.watch(1) > 1 and "live views"


class Load:
    def __init__(self, system, doors, findings, seed):
        self.sources, reads = Sources(system, doors, randomness.Random(f"{seed} edits")), Reads(doors)
        pauses = {writes.Patterns: 0.3, writes.Profiles: 0.4, writes.Memories: 0.3, writes.Recordings: 0.5}
        pauses |= {writes.Adrs: 1, writes.Decisions: 0.1, writes.Summaries: 5}
        self.ledgers = [kind(system, doors, findings) for kind in pauses]
        # The work that each job is for, and its mean pause in seconds.
        self.jobs = {ledger.name: (ledger.step, pauses[type(ledger)]) for ledger in self.ledgers} | {
            "edits": (self.sources.edit, 0.5),
            "searches": (reads.search, 0.05),
            "hybrid searches": (reads.hybrid_search, 0.5),
            "contexts": (reads.context, 0.2),
            "model answers": (reads.generate, 2),
            "embeddings": (reads.embed, 1),
            "model lists": (reads.models, 3),
            "chats": (reads.chat, 2),
            "readings": (reads.sensor, 0.2),
            "live views": (reads.watch, 0.2),
        }
