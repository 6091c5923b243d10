"""Carries out a model's calls, with a model's key or an observer's. The agent's own key never makes one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context
from dataclasses import dataclass

from actors.agent.action_log import ActionLog, describe_call, describe_grant
from actors.agent.history import History
from actors.agent.prompt import READ_ONLY
from actors.agent.toolbox import Toolbox, is_outside_text
from actors.agent.turn import Result, failure
from actors.llm.api import ToolCall
from actors.profiles.api import NOTE_OBSERVATION
from actors.spelling import advice_on
from bus import BusError, Client, Code, Effect, current_call

_OBSERVING = "The loop is in `observe` mode, so it may only read and stop."
_DISARMED = "The device was disarmed after this was asked for. Change nothing until the person asks again."
_UNDER_WAY: set[asyncio.Task[Result]] = set()


@dataclass
class Hands:
    model_key: Client
    observer_key: Client
    toolbox: Toolbox
    history: History
    actions: ActionLog
    who: str
    profile_name: str | None
    was_disarmed: Callable[[], Awaitable[bool]]  # Since this turn was asked for.
    watching: bool
    in_loop: bool

    async def carry_out(self, call: ToolCall) -> Result:
        # A context of its own, or the command would bear the time of the person's message, and be void.
        # Shielded, so that the log has the outcome of a call that a stop overtook.
        cause = current_call.get(None)
        task = asyncio.create_task(self._logged(call, cause.request_id if cause else None), context=Context())
        _UNDER_WAY.add(task)
        task.add_done_callback(_UNDER_WAY.discard)
        return await asyncio.shield(task)

    def refused(self, call: ToolCall, reason: str) -> None:
        self.actions.write(self.who, f"{describe_call(call, self.toolbox.specs.get(call.name))}: refused. {reason}")

    async def _logged(self, call: ToolCall, request_id: str | None) -> Result:
        spec = self.toolbox.specs.get(call.name)
        is_ours = spec is not None and not is_outside_text(spec)
        try:
            value = await self._call(call, request_id)
            failed, outcome = False, describe_grant(value) if is_ours else "ok"
        except BusError as error:
            value, failed = failure(error).value, True
            is_plain = is_ours or error.code is Code.FORBIDDEN  # Others may quote a query or a note.
            outcome = f"refused. {error.message}" if is_plain else f"refused ({error.code})."
        summary = f"{describe_call(call, spec)}: {outcome}"
        self.actions.write(self.who, summary)
        return Result(value, failed, summary)

    async def _call(self, call: ToolCall, request_id: str | None) -> object:
        if not (spec := self.toolbox.specs.get(call.name)):
            advice = "Only a person can arm or change a limit." if "arm" in call.name else ""
            raise BusError(
                Code.NOT_FOUND, f"There is no such tool. {advice or advice_on(call.name, self.toolbox.specs)}"
            )
        fields = spec.request.get("properties", {})
        if unknown := [name for name in call.arguments if name not in fields]:
            # An actor would ignore it, and a misspelt `intensity` would be a spike at the default.
            advice = advice_on(unknown[0], fields) if fields else "It takes none."
            raise BusError(Code.INVALID, f"{call.name} has no such argument. {advice}")
        if spec.effect is Effect.ACTUATE and await self.was_disarmed():
            raise BusError(Code.CONFLICT, _DISARMED)
        if is_outside_text(spec):
            if self.in_loop:
                raise BusError(Code.FORBIDDEN, "The loop does not read notes or code.")
            self.history.read_only = True  # Even an error may quote a stranger.
        if self.history.read_only and spec.name == NOTE_OBSERVATION.name:  # It would reach a later, clean prompt.
            raise BusError(Code.FORBIDDEN, READ_ONLY)
        restriction = _OBSERVING if self.watching else READ_ONLY if self.history.read_only else ""
        own = {"profile_name": self.profile_name} if self.profile_name and "profile_name" in fields else {}
        try:
            return await (self.observer_key if restriction else self.model_key).call_named(
                spec.name, call.arguments | own, timeout_s=spec.timeout_s, request_id=request_id
            )
        except BusError as error:
            if error.code is Code.FORBIDDEN and restriction:
                raise BusError(error.code, f"{error.message} {restriction}") from None
            raise
