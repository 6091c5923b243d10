"""A prompt and its streamed answer in the words of Ollama, and of OpenAI-style servers."""

import json
from typing import Any

from actors.llm.api import Answer, Message, Prompt, ToolCall
from actors.llm.tools import as_function
from bus import BusError, Code
from bus.declare import plain

Json = dict[str, Any]


class Dialect:
    """One for each answer. `take` is given each line of the stream, and returns the new text in it."""

    path: str

    def __init__(self) -> None:
        self.answer = Answer(text="")
        self.complete = False

    def request(self, model: str, prompt: Prompt, messages: list[Message]) -> Json:
        raise NotImplementedError

    def take(self, line: str) -> str:
        raise NotImplementedError


def _event(text: str) -> Json:
    event: Json = json.loads(text)
    if error := event.get("error"):
        raise BusError(Code.UNAVAILABLE, f"The model server failed: {str(error)[:300]}")
    return event


def _counts(figures: Json, *names: str) -> list[int]:
    return [int(figures.get(name) or 0) for name in names]


def _checked(fields: Json) -> ToolCall:
    call = ToolCall.model_validate(fields)
    plain(Answer, Answer(text="", tool_calls=[call]))  # A `ValueError` if it nests too deeply to be sent on.
    return call


class Ollama(Dialect):
    path = "/api/chat"

    def __init__(self, options: Json, keep_alive_s: float) -> None:
        super().__init__()
        self._options, self._keep_alive_s = options, keep_alive_s

    def request(self, model: str, prompt: Prompt, messages: list[Message]) -> Json:
        names = {call.id: call.name for message in messages for call in message.tool_calls}
        turns = [
            {
                "role": message.role,
                "content": message.content,
                "tool_calls": [{"function": call.model_dump(exclude={"id"})} for call in message.tool_calls],
                "tool_name": names.get(message.tool_call_id, "") if message.role == "tool" else "",
            }
            for message in messages
        ]
        return {
            "model": model,
            "messages": turns,
            "tools": [as_function(tool) for tool in prompt.tools],
            "think": prompt.think,
            "keep_alive": f"{self._keep_alive_s}s",
            "options": self._options | {"temperature": prompt.temperature, "num_predict": prompt.max_tokens},
        } | ({} if prompt.json_schema is None else {"format": prompt.json_schema or "json"})

    def take(self, line: str) -> str:
        event, answer = _event(line), self.answer
        message = event.get("message") or {}
        answer.thinking += message.get("thinking") or ""
        answer.tool_calls += [_checked(call["function"]) for call in message.get("tool_calls") or []]
        if event.get("done"):
            self.complete, answer.finish = True, "length" if event.get("done_reason") == "length" else "stop"
            answer.prompt_tokens, answer.output_tokens = _counts(event, "prompt_eval_count", "eval_count")
        return message.get("content") or ""


class OpenAi(Dialect):
    path = "/chat/completions"

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[int, dict[str, str]] = {}

    def request(self, model: str, prompt: Prompt, messages: list[Message]) -> Json:
        body: Json = {
            "model": model,
            "messages": [_openai_turn(message) for message in messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": prompt.temperature,
            "max_tokens": prompt.max_tokens,
            "chat_template_kwargs": {"enable_thinking": prompt.think},
        }
        if prompt.tools:
            body["tools"] = [as_function(tool) for tool in prompt.tools]
        if prompt.json_schema is not None:
            shape = {"name": "answer", "schema": prompt.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return body

    def take(self, line: str) -> str:
        data = line.removeprefix("data:").strip()
        if not line.startswith("data:") or data == "[DONE]":
            return ""
        event, answer = _event(data), self.answer
        if usage := event.get("usage"):
            answer.prompt_tokens, answer.output_tokens = _counts(usage, "prompt_tokens", "completion_tokens")
            (answer.reused_tokens,) = _counts(usage.get("prompt_tokens_details") or {}, "cached_tokens")
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        answer.thinking += delta.get("reasoning_content") or delta.get("reasoning") or ""
        for part in delta.get("tool_calls") or []:
            call = self._calls.setdefault(part.get("index", 0), {"name": "", "arguments": ""})
            for key in call:
                call[key] += (part.get("function") or {}).get(key) or ""
        if reason := choice.get("finish_reason"):
            self.complete, answer.finish = True, "length" if reason == "length" else "stop"
            answer.tool_calls = [whole for parts in self._calls.values() if (whole := _whole_call(**parts))]
        return delta.get("content") or ""


def _whole_call(name: str, arguments: str) -> ToolCall | None:
    try:
        return _checked({"name": name, "arguments": json.loads(arguments or "{}")})
    except ValueError:  # Cut off. Its arguments are never guessed.
        return None


def _openai_turn(message: Message) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        turn["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return turn
