"""One line for each thing that the agent did: who asked, the call, and what was granted. It holds nobody's words."""

import json
import re
from concurrent.futures import Executor
from datetime import datetime
from pathlib import Path
from typing import Any

from actors.agent.toolbox import is_outside_text
from actors.llm.api import ToolCall
from bus import log
from bus.declare import Spec

_HEADER = "# Synapse agent log, version 1: time | who asked | action\n"
_MAX_BYTES = 2 << 20
# The arguments whose text is a name. Any other text may be chat.
_NAMES = re.compile(r"(\w+_)?(name|id|pattern)|instance|waveform|blend|category|winner")
_NUMBER = re.compile(r"[\d.,% +-]{1,12}")  # Some models write one as text.


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:600])


def _may_be_shown(key: str, value: object) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value) if key in ("value", "intensity") else _NAMES.fullmatch(key))
    return isinstance(value, int | float)


def describe_call(call: ToolCall, spec: Spec | None) -> str:
    """Only declared arguments are shown, and none of a search."""
    if spec is None:
        return call.name if re.fullmatch(r"[\w.-]{1,40}", call.name) else "(not a tool)"
    shown = {
        key: json.dumps(value, ensure_ascii=False)[:40] if _may_be_shown(key, value) else "..."
        for key, value in call.arguments.items()
        if key in spec.request.get("properties", {}) and not is_outside_text(spec)
    }
    return f"{call.name}({', '.join(f'{key}={value}' for key, value in shown.items())})"


def describe_grant(reply: Any) -> str:
    instances = reply.get("instances") if isinstance(reply, dict) else None
    return "; ".join(filter(None, map(_granted, instances if isinstance(instances, list) else []))) or "ok"


def _granted(outcome: dict[str, Any]) -> str:
    if outcome.get("error"):
        return f"{outcome.get('id')} failed: {outcome['error']}"
    if outcome.get("peak") is None:
        return ""
    wait_s = outcome["reached_in_s"]
    when = "never reaching what was asked" if wait_s is None else f"reached in {wait_s:g} s"
    return "{id} granted level {level:g}, peak {peak:g}, {when}. {note}".format(**outcome, when=when).strip()


class ActionLog:
    """`disk` is one thread, which keeps the lines in order. The file before this one is kept as `.1`."""

    def __init__(self, path: Path, disk: Executor) -> None:
        self._path, self._older, self._disk = path, path.with_suffix(".log.1"), disk

    def write(self, who: str, action: str) -> None:
        now = datetime.now().astimezone().isoformat(" ", "seconds")
        self._disk.submit(self._append, _one_line(f"{now} | {who} | {action}") + "\n")

    def latest(self, count: int) -> list[str]:
        text = "".join(path.read_text("utf-8", "replace") for path in (self._older, self._path) if path.exists())
        return [line for line in text.splitlines() if not line.startswith("#")][-count:]

    def _append(self, line: str) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(line if file.tell() else _HEADER + line)
                is_full = file.tell() > _MAX_BYTES
            if is_full:
                self._path.replace(self._older)
        except OSError as error:
            log.error("the agent's log cannot be written", reason=error.strerror)
