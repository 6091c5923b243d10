"""Runs `async def` handlers a step at a time between frames, so that the engine needs no event loop."""

import contextvars
import time
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any


@types.coroutine
def pause(*, has_work: bool = True) -> Generator[bool, None, None]:
    yield has_work


async def until(condition: Callable[[], object], timeout_s: float) -> bool:
    gives_up = time.perf_counter() + timeout_s
    while not condition():
        if time.perf_counter() > gives_up:
            return False
        await pause(has_work=False)
    return True


class _Task:
    def __init__(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self.coroutine, self.context = coroutine, contextvars.copy_context()
        self.has_work = True

    def step(self) -> bool:
        """False once it has finished."""
        try:
            self.has_work = self.context.run(self.coroutine.send, None)
        except StopIteration:
            return False
        return True

    def cancel(self) -> None:
        """It runs on: half a command is worse than a whole one, and each ends within seconds."""


class Stepper:
    def __init__(self) -> None:
        self.tasks: list[_Task] = []

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> _Task:
        task = _Task(coroutine)
        if task.step():  # The first step is taken at once, so commands act in the order they came.
            self.tasks.append(task)
        return task

    def longest_wait_ms(self, at_most: int) -> int:
        """A task that only waits for something is asked again each millisecond."""
        return min([at_most, *(0 if task.has_work else 1 for task in self.tasks)])

    def step_one(self) -> None:
        if self.tasks and (task := self.tasks.pop(0)).step():
            self.tasks.append(task)
