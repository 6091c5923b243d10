"""The `ollama` and `llama-server` backends: the model runs in another program, and we speak HTTP to it."""

import asyncio
import re
from collections.abc import Callable

import httpx

from actors.llm import choice, dialects, fitting, schemas, tools
from actors.llm.api import Answer, Message, Prompt
from actors.llm.endpoint import endpoint_of
from actors.llm.managed import ManagedServer
from actors.settings.llm import ModelSettings
from bus import BusError, Code
from bus.wire import MAX_BODY_BYTES

_MOST_SLOTS = 8  # Each of llama-server's holds a whole context.
_BYTES_A_TOKEN = 3  # A guess, as only the server can count.
# A server reads these as control tokens wherever they stand.
_CONTROL = re.compile(r"<(?=\|[^\s<>]{1,40}\|>|/?(?:tool_call|tool_response|think)>|(?:start|end)_of_turn>)")


class Server:
    def __init__(self, settings: ModelSettings, model: choice.Choice, tier: int) -> None:
        self._settings, self._child = settings, None
        if model.path:
            port = settings.llama_server_port and settings.llama_server_port + tier
            slots = min(settings.parallel, _MOST_SLOTS)
            size = ("--parallel", slots, "--ctx-size", slots * settings.context_tokens)
            self._child = ManagedServer(settings, model.path, port, *size, "--jinja")
        self._endpoint = self._child.endpoint if self._child else endpoint_of(settings)
        self._model, _ = self._endpoint.find(model.name)
        self._http = httpx.AsyncClient(**self._endpoint.client_options, timeout=httpx.Timeout(None, connect=5))
        self._bulk_places = asyncio.Semaphore(settings.parallel)
        self._bulk: set[asyncio.Task[Answer]] = set()
        self._interactive = 0
        self._calm = asyncio.Event()
        self._calm.set()

    @property
    def alive(self) -> bool:
        return self._child is None or self._child.alive

    async def close(self) -> None:
        await self._http.aclose()
        if self._child:
            await asyncio.to_thread(self._child.stop)

    async def generate(self, prompt: Prompt, on_text: Callable[[str], object]) -> Answer:
        """A server knows no priorities, so bulk work is withdrawn for an interactive request, and sent again."""
        if prompt.priority == "bulk":
            answer = await self._when_calm(prompt)
            on_text(answer.text)
            return answer
        self._interactive += 1
        self._calm.clear()
        for task in self._bulk:
            task.cancel()
        try:
            return await self._answer(prompt, on_text)
        finally:
            self._interactive -= 1
            if not self._interactive:
                self._calm.set()

    async def _when_calm(self, prompt: Prompt) -> Answer:
        async with self._bulk_places:
            while True:
                await self._calm.wait()
                self._bulk.add(task := asyncio.create_task(self._answer(prompt, lambda text: None)))
                try:
                    await asyncio.wait([task])
                finally:
                    self._bulk.remove(task)
                    task.cancel()
                if not task.cancelled():
                    return task.result()

    async def _answer(self, prompt: Prompt, on_text: Callable[[str], object]) -> Answer:
        if prompt.tools and prompt.must_call:
            return await self._forced_call(prompt)
        answer = await self._fitted(prompt, on_text)
        if prompt.json_schema is not None and (ending := schemas.ending_of(answer.text, prompt.json_schema)):
            answer.text += ending
            on_text(ending)
        elif prompt.tools and not answer.tool_calls and (call := tools.read_call(answer.text, prompt.tools)):
            answer.text, answer.tool_calls = "", [call]
        return answer

    async def _forced_call(self, prompt: Prompt) -> Answer:
        """Ollama has no way to require a call, but every server can keep to a schema."""
        messages, schema = tools.spelt_out(prompt.messages, prompt.tools), tools.call_schema(prompt.tools)
        plain = prompt.model_copy(update={"messages": messages, "tools": [], "json_schema": schema})
        answer = await self._fitted(plain, lambda text: None)
        call = tools.read_call(answer.text, prompt.tools)
        return answer.model_copy(update={"text": "", "tool_calls": [call] if call else []})

    async def _fitted(self, prompt: Prompt, on_text: Callable[[str], object]) -> Answer:
        offered = sum(len(tool.model_dump_json()) for tool in prompt.tools)

        def guess(messages: list[Message]) -> int:
            return (offered + sum(len(message.model_dump_json().encode()) for message in messages)) // _BYTES_A_TOKEN

        room = fitting.room_for_prompt(self._settings.context_tokens, prompt.max_tokens)
        while True:
            messages = fitting.fit(prompt.messages, guess, room)
            try:
                answer = await self._stream(prompt, messages, on_text)
            except BusError as error:
                if error.code is Code.TOO_LARGE:
                    room = max(1, guess(messages) // 2)  # `fit` gives up before this does.
                elif prompt.think and "does not support thinking" in error.message:
                    prompt = prompt.model_copy(update={"think": False})
                else:
                    raise
            else:
                return answer.model_copy(update={"input_cut": messages is not prompt.messages})

    async def _stream(self, prompt: Prompt, messages: list[Message], on_text: Callable[[str], object]) -> Answer:
        settings = self._settings
        options = {"num_ctx": settings.context_tokens} | ({"num_thread": settings.threads} if settings.threads else {})
        options |= {"num_gpu": settings.gpu_layers} if settings.gpu_layers >= 0 else {}
        dialect = dialects.Ollama(options, settings.idle_s) if self._endpoint.is_ollama else dialects.OpenAi()
        defused = [
            each
            if each.role == "system"
            else each.model_copy(update={"content": _CONTROL.sub("<\u200b", each.content)})
            for each in messages
        ]
        with self._endpoint.plain_errors(httpx.HTTPError):
            async with self._http.stream(
                "POST", dialect.path, json=dialect.request(self._model, prompt, defused)
            ) as reply:
                if not reply.is_success:
                    raise self._endpoint.refusal(reply.status_code, await reply.aread())
                unfinished = b""
                async for data in reply.aiter_bytes():  # `aiter_lines` would also split at U+2028 inside JSON.
                    *lines, unfinished = (unfinished + data).split(b"\n")
                    if len(unfinished) > MAX_BODY_BYTES:
                        raise ValueError("a line has no end")
                    for line in filter(bytes.strip, lines):
                        if text := dialect.take(line.decode(errors="replace")):
                            dialect.answer.text += text
                            on_text(text)
            if not dialect.complete:
                raise ValueError("the stream ended early")
        return dialect.answer
