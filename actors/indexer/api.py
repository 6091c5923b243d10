"""The operations of the `indexer` process."""

from typing import Any

from pydantic import Field

from actors.indexer.limits import DEFAULT_LIMIT, LARGEST_LIMIT
from bus import Effect, Empty, Model, Operation, Topic


class Search(Model):
    q: str = Field(description='Words or a question. Also "a phrase", -word, tag:x, path:x, link:Note.')
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=LARGEST_LIMIT)
    budget: int | None = Field(None, description="Most tokens to return.")
    hybrid: bool = Field(False, description="Rank by meaning too.")


class Result(Model):
    title: str
    section: str
    path: str
    snippet: str
    line: int
    score: float
    note: str | None = Field(None, exclude_if=lambda note: note is None)


class Read(Model):
    path: str = Field(description="A path or title. Add #Heading for one section.")
    budget: int | None = Field(None, description="Most tokens to return.")


class _Part(Model):
    title: str
    section: str
    path: str
    line: int
    truncated: bool
    backlinks: list[str]


class Reading(_Part):
    text: str


class Rendering(_Part):
    body: list[Any] = Field(description="A tree: each node is text, or `[tag, attributes, *children]`.")


class Reindex(Model):
    full: bool = False


class Problem(Model):
    path: str
    reason: str


class Report(Model):
    added: int
    updated: int
    unchanged: int
    deleted: int
    problems: list[Problem]


class Status(Model):
    vault: str
    db: str
    notes: int
    sections: int
    current: bool = Field(description="False until the first scan ends, and while there is `trouble`.")
    trouble: str | None
    left_out: int = Field(description="Files and folders that cannot be indexed.")
    problems: list[Problem] = Field(description="The first 100 of those, each with its cause.")
    done: int = Field(description="How many of `total` are indexed so far.")
    total: int = Field(description="The notes that a large run under way has to index; otherwise 0.")


SEARCH_NOTES = Operation(
    "search_notes",
    "Search the user's notes. Returns the best sections, with snippets.",
    Search,
    list[Result],
    Effect.READ,
    route="GET /api/notes/search",
    toolset="notes",
    timeout_s=30,
)
READ_NOTE = Operation(
    "read_note",
    "Read a note or one section of it, with its backlinks.",
    Read,
    Reading,
    Effect.READ,
    route="GET /api/notes/read",
    toolset="notes",
    timeout_s=30,
)
RENDER_NOTE = Operation(
    "render_note",
    "Read a note as a tree of elements, for a client to show.",
    Read,
    Rendering,
    Effect.READ,
    route="GET /api/notes/render",
    timeout_s=30,
)
INDEX_NOTES = Operation(
    "index_notes",
    "Scan the vault now. `full` indexes every note again.",
    Reindex,
    Report,
    Effect.WRITE,
    route="POST /api/notes/index",
    timeout_s=600,
)
NOTES_STATUS = Operation(
    "notes_status",
    "What is indexed, and whether it is current.",
    Empty,
    Status,
    Effect.READ,
    route="GET /api/notes/status",
)
NOTES_CHANGED = Topic("notes.changed", "What the watcher has just done to the index.", Report)
