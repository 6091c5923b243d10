"""Which model answers: one of Ollama's or LM Studio's, or one of our own workers."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from actors.agent.api import ModelChoice
from actors.llm.api import Answer, Delta, Models, Prompt
from actors.llm.choice import Choice
from actors.settings.doors import is_loopback
from actors.settings.llm import ModelSettings
from actors.settings.model import Settings
from actors.setup.api import Provider
from actors.setup.providers import find_providers
from bus import BusError, Client, Code

if TYPE_CHECKING:
    from actors.llm.servers import Server

BUILTIN = "builtin"
_TIERS = (2, 3, 1, 0)  # The Specialist's model is the largest that is still quick.
_CHOICE_LASTS_S = 60
_ANSWER_S = 600
ADVISED_MODEL = "qwen3.5:4b"
_HOW_TO_GET_ONE = (
    f"Get one with `synapse models pull {ADVISED_MODEL}`, "
    f"or start Ollama (`ollama pull {ADVISED_MODEL}`) or LM Studio's server."
)
OnText = Callable[[str], object]


@dataclass(frozen=True)
class Thinker:
    name: str
    context_tokens: int
    calls_tools: bool
    generate: Callable[[Prompt, OnText], Awaitable[Answer]]


def _bare(url: str) -> str:
    return url.strip().rstrip("/").removesuffix("/v1")


def _on_this_machine(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = parts.scheme in ("http", "https") and "@" not in parts.netloc and url.isprintable()
        return plain and is_loopback(parts.hostname or "")
    return False


def suits(model: str, wanted: str) -> bool:
    """With none wanted, any that can chat does."""
    return model.lower() in (wanted.lower(), f"{wanted.lower()}:latest") if wanted else "embed" not in model.lower()


def _open_server(provider: Provider, model: str, context_tokens: int) -> "Server":
    """It refuses a model that Ollama would pass on to its cloud."""
    from actors.llm.servers import Server  # An agent that nobody talks to needs no HTTP client.

    url = _bare(provider.base_url)
    settings = ModelSettings(
        backend="ollama" if provider.name == "ollama" else "llama-server",
        ollama_url=url,
        llama_server_url=f"{url}/v1",
        allowed_hosts=[urlsplit(url).hostname or ""],
        context_tokens=context_tokens,
    )
    return Server(settings, Choice(model, None), 0)


class Providers:
    def __init__(self, bus: Client, settings: Settings) -> None:
        self._settings, self._brain = settings.agent, settings.brain or ModelSettings()
        self._models = Models(bus, settings.brain)
        self._urls = {"ollama": settings.agent.ollama_url, "lm_studio": settings.agent.lm_studio_url}
        self._servers: dict[tuple[str, str, str], Server] = {}
        self._last: tuple[tuple[str, str], float, Thinker] | None = None

    async def found(self) -> list[Provider]:
        return [each for each in await self._probe(self._urls, builtin=True) if each.ok]

    async def choose(self, request: ModelChoice) -> Thinker:
        wanted, url = key = (request.model or "").strip() or self._settings.model, _bare(request.provider_url or "")
        if not (self._last and self._last[0] == key and time.monotonic() < self._last[1]):
            thinker = await self._best(await self._allowed(url), wanted)
            self._last = key, time.monotonic() + _CHOICE_LASTS_S, thinker
        return self._last[2]

    def choose_afresh(self) -> None:
        self._last = None

    async def close(self) -> None:
        for server in self._servers.values():
            await server.close()

    async def _allowed(self, url: str) -> list[Provider]:
        if not url or url == BUILTIN:
            kind = url or self._settings.provider
            urls = {name: each for name, each in self._urls.items() if kind in ("auto", name)}
            return await self._probe(urls, builtin=kind in ("auto", BUILTIN))
        if named := {name: each for name, each in self._urls.items() if _bare(each) == url}:
            return await self._probe(named, builtin=False)
        if _on_this_machine(url):
            return await self._probe(dict.fromkeys(self._urls, url), builtin=False)
        advice = "To send the conversation there, name it as agent.ollama_url or agent.lm_studio_url."
        raise BusError(Code.FORBIDDEN, f"provider_url is not an http:// address on this machine. {advice}")

    async def _probe(self, urls: dict[str, str], *, builtin: bool) -> list[Provider]:
        servers = await find_providers(urls.get("ollama", ""), urls.get("lm_studio", ""))
        return servers + ([await self._workers()] if builtin else [])

    async def _workers(self) -> Provider:
        tiers = await asyncio.gather(*map(self._models.readiness, _TIERS))
        names = list(dict.fromkeys(tier.model for tier in tiers if tier.available))
        # A grammar holds any model of ours to the form of a call, whatever it was trained on.
        found = Provider(name=BUILTIN, base_url=BUILTIN, models=names, tool_capable_models=names, ok=bool(names))
        found.error = None if names else tiers[0].reason
        return found

    async def _best(self, providers: list[Provider], wanted: str) -> Thinker:
        offers = [(provider, model) for provider in providers for model in provider.models if suits(model, wanted)]
        reasons = []
        for provider, model in sorted(offers, key=lambda offer: offer[1] not in offer[0].tool_capable_models):
            try:
                return self._worker(model) if provider.name == BUILTIN else await self._server(provider, model)
            except BusError as error:
                reasons.append(f"{model}: {error.message.partition('. ')[0]}.")
        reasons += [each.error or f"{each.name} has: {', '.join(each.models)[:300] or 'none'}." for each in providers]
        lack = f"No provider has the model {wanted}." if wanted else "The agent has no model."
        raise BusError(Code.UNAVAILABLE, f"{lack} {_HOW_TO_GET_ONE} {' '.join(reasons)}")

    def _worker(self, model: str) -> Thinker:
        tier = next((tier for tier in _TIERS if self._models.name(tier) == model), _TIERS[0])

        async def generate(prompt: Prompt, on_text: OnText) -> Answer:
            async def relay(delta: Delta) -> None:
                on_text(delta.text)

            return await self._models.generate(tier, prompt, on_chunk=relay)

        return Thinker(model, self._brain.context_tokens, True, generate)

    async def _server(self, provider: Provider, model: str) -> Thinker:
        key, context_tokens = (provider.name, provider.base_url, model), self._settings.context_tokens
        if key not in self._servers:
            self._servers[key] = await asyncio.to_thread(_open_server, provider, model, context_tokens)
        # Ollama refuses tools for a model without them. LM Studio prompts any model to call them.
        calls_tools = provider.name != "ollama" or model in provider.tool_capable_models

        async def generate(prompt: Prompt, on_text: OnText) -> Answer:
            try:
                async with asyncio.timeout(_ANSWER_S):
                    return await self._servers[key].generate(prompt, on_text)
            except TimeoutError:
                raise BusError(Code.DEADLINE, f"{model} did not finish an answer within {_ANSWER_S} s.") from None

        return Thinker(model, context_tokens, calls_tools, generate)
