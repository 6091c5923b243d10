"""The call being handled. Its request id and deadline follow it into nested calls and log lines."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bus import wire

if TYPE_CHECKING:
    from bus.declare import Model


@dataclass(slots=True)
class Call:
    id: int
    request_id: str
    role: str  # Of the caller's key.
    sent_at: float  # Unix seconds, when the first caller in the chain sent it.
    deadline: float  # On the monotonic clock.
    send: Callable[[wire.Message], object]
    credit: int | None  # Chunks that the caller has room for; None if it wants only the reply.
    chunks_sent: int = 0
    finished: bool = False
    _credited: asyncio.Event | None = field(default=None, init=False)

    def add_credit(self, chunks: int) -> None:
        if self.credit is not None:
            self.credit += chunks
            if self._credited:
                self._credited.set()

    async def emit(self, chunk: "Model") -> None:
        from bus.declare import pack  # Every log line comes through this module, and needs no pydantic.

        if self.credit is None:
            return
        while self.credit <= 0:
            self._credited = asyncio.Event()
            await self._credited.wait()
        self.credit -= 1
        self.send({"type": "chunk", "id": self.id, "n": self.chunks_sent, "body": pack(type(chunk), chunk)})
        self.chunks_sent += 1


current_call: ContextVar[Call] = ContextVar("current_call")


async def emit(chunk: "Model") -> None:
    """Stream a chunk of the reply, waiting while the caller is behind."""
    await current_call.get().emit(chunk)
