"""An actor whose handlers touch the disk. They run one at a time, on a thread, so heartbeats go on."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from bus import Actor, Effect, Operation, Place, handles
from bus.declare import ReplyT, RequestT


class FolderActor(Actor):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._worker = ThreadPoolExecutor(1)

    def refresh(self) -> None:
        """Read what has changed on disk. It runs before each read, so a file that was just saved is never missed."""

    async def work(self, job: Callable[[], ReplyT], *, refresh: bool = True) -> ReplyT:
        def run() -> ReplyT:
            if refresh:
                self.refresh()
            return job()

        return await asyncio.get_running_loop().run_in_executor(self._worker, run)


_ActorT = TypeVar("_ActorT", bound=FolderActor)


def serves(
    operation: Operation[RequestT, ReplyT],
) -> Callable[[Callable[[_ActorT, RequestT], ReplyT]], Callable[[_ActorT, RequestT], ReplyT | Awaitable[ReplyT]]]:
    """As `handles`, for a plain method that runs through `work`. One that writes must refresh under the lock."""

    def mark(
        method: Callable[[_ActorT, RequestT], ReplyT],
    ) -> Callable[[_ActorT, RequestT], ReplyT | Awaitable[ReplyT]]:
        async def handler(actor: _ActorT, request: RequestT) -> ReplyT:
            return await actor.work(partial(method, actor, request), refresh=operation.effect is Effect.READ)

        return handles(operation)(handler)

    return mark
