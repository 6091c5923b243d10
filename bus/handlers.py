"""From an incoming call to a handler and back: validation, errors, cancellation and the log line."""

import difflib
import inspect
import os
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol, TypeVar

from bus import wire
from bus.api import PING, Hello
from bus.call import Call, current_call
from bus.declare import Effect, Empty, Operation, ReplyT, RequestT, pack, validated
from bus.errors import BusError, Code
from bus.logs import log

HELLO_ID = 0  # A client's own ids start at 1.

_OwnerT = TypeVar("_OwnerT")
_Handler = Callable[[_OwnerT, RequestT], ReplyT | Awaitable[ReplyT]]


class Cancellable(Protocol):
    def cancel(self) -> object: ...


Spawn = Callable[[Coroutine[Any, Any, None]], Cancellable]


def handles(
    operation: Operation[RequestT, ReplyT],
) -> Callable[[_Handler[_OwnerT, RequestT, ReplyT]], _Handler[_OwnerT, RequestT, ReplyT]]:
    """Mark a method as an operation's handler. A plain `def` runs on the work loop, so it must be quick."""

    def mark(method: _Handler[_OwnerT, RequestT, ReplyT]) -> _Handler[_OwnerT, RequestT, ReplyT]:
        vars(method)["operation"] = operation
        return method

    return mark


class Pingable:
    @handles(PING)
    def ping(self, request: Empty) -> Empty:
        return request


class Handlers:
    """The marked methods of `owners`. `spawn` runs an `async def` handler in a copy of the present context."""

    def __init__(self, *owners: object, spawn: Spawn) -> None:
        self._spawn = spawn
        self._running: dict[int, tuple[Call, Cancellable]] = {}
        self._methods: dict[str, tuple[Operation[Any, Any], Callable[[Any], Any], bool]] = {}
        for owner in owners:
            for name, function in inspect.getmembers(type(owner), inspect.isfunction):
                if operation := vars(function).get("operation"):
                    waits = inspect.iscoroutinefunction(function)
                    self._methods[operation.name] = (operation, getattr(owner, name), waits)

    def hello(self, name: str, mailbox: int = 256) -> bytes:
        specs = [operation.spec for operation, _, _ in self._methods.values()]
        return pack(Hello, Hello(name=name, pid=os.getpid(), mailbox=mailbox, operations=specs))

    def take(self, message: wire.Message, send: Callable[[wire.Message], object]) -> None:
        """Act on a `call`, `cancel` or `credit`."""
        if message["type"] == "call":
            self._start(message, send)
        elif running := self._running.get(message["id"]):
            if message["type"] == "credit":
                running[0].add_credit(message["n"])
            else:
                del self._running[message["id"]]
                running[1].cancel()

    def cancel_all(self) -> None:
        while self._running:
            _, (_, task) = self._running.popitem()
            task.cancel()

    def _start(self, message: wire.Message, send: Callable[[wire.Message], object]) -> None:
        deadline = time.monotonic() + message["ms"] / 1000
        request_id, window = message.get("request_id") or "", message.get("window")
        call = Call(message["id"], request_id, message["role"], message.get("at") or 0, deadline, send, window)
        token = current_call.set(call)
        try:
            if message["op"] not in self._methods:
                raise BusError(Code.NOT_FOUND, f"{message['op']} is not served here.")
            operation, method, waits = self._methods[message["op"]]
            data = wire.unpack_request(message["body"])
            if operation.effect is Effect.ACTUATE and isinstance(data, dict):
                _refuse_misspelt(data, operation.spec.request.get("properties", {}))
            request = validated(operation.request, data)
            if waits:
                task = self._spawn(self._finish(call, operation, method, request))
                if not call.finished:  # A spawner may run it to its end at once.
                    self._running[call.id] = (call, task)
            else:
                _reply(call, operation, method(request))
        except Exception as error:
            _report(call, message["op"], error)
        finally:
            current_call.reset(token)

    async def _finish(
        self, call: Call, operation: Operation[Any, Any], method: Callable[[Any], Any], request: object
    ) -> None:
        try:
            _reply(call, operation, await method(request))
        except Exception as error:
            _report(call, operation.name, error)
        finally:
            call.finished = True
            if call.id in self._running and self._running[call.id][0] is call:  # A new hub reuses ids.
                del self._running[call.id]


def _refuse_misspelt(given: dict[Any, Any], fields: dict[str, Any]) -> None:
    """Unknown fields are ignored, but here the default of the one that was meant could be stronger."""
    absent = [field for field in fields if field not in given]
    for name in [str(name)[:50].lower() for name in given if name not in fields][:20]:
        shortened = [field for field in absent if len(name) > 2 and field.startswith(name)]
        if meant := shortened or difflib.get_close_matches(name, absent, 1, 0.8):
            raise BusError(Code.INVALID, f"{name}: is not a field. Did you mean {meant[0]}?")


def _reply(call: Call, operation: Operation[Any, Any], reply: object) -> None:
    call.send({"type": "reply", "id": call.id, "body": pack(operation.reply, reply)})
    (log.debug if operation.effect is Effect.READ else log.info)("handled", op=operation.name, role=call.role)


def _report(call: Call, operation: str, error: Exception) -> None:
    if isinstance(error, BusError):
        log.info("refused", op=operation, role=call.role, code=error.code)
    else:
        log.error("handler failed", op=operation, exc_info=error)
        advice = f"The log has the details under request {call.request_id}."
        error = BusError(Code.INTERNAL, f"{operation} failed with {type(error).__name__}. {advice}")
    call.send(wire.error_message(call.id, error))
