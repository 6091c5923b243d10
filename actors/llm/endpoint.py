"""A model server's address: whether we may talk to it, what it holds, and what its failures mean."""

import base64
import http.client
import json
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from actors.llm import catalog
from actors.settings.doors import is_loopback
from actors.settings.llm import ModelSettings
from bus import BusError, Code

_LISTING_TIMEOUT_S = 1.5
_LISTING_FRESH_S = 2


@dataclass(frozen=True)
class Endpoint:
    url: str  # An OpenAI-style one ends in /v1.
    is_ollama: bool = False
    key: str = field(default="", repr=False)
    allowed_hosts: tuple[str, ...] = ()

    @property
    def _headers(self) -> dict[str, str]:
        if login := urlsplit(self.url).netloc.rpartition("@")[0]:
            return {"Authorization": f"Basic {base64.b64encode(unquote(login).encode()).decode()}"}
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    @property
    def client_options(self) -> dict[str, Any]:
        """For httpx."""
        return {
            "base_url": self.url,
            "headers": self._headers,
            "trust_env": False,  # Prompts go to this address, never to a proxy that the environment names.
            "verify": self.url.lower().startswith("https"),  # Loading certificates takes longer than a request.
        }

    def check_host(self, url: str) -> None:
        host = urlsplit(url).hostname or ""
        # 0.0.0.0 is how people copy the address from OLLAMA_HOST, and it leads here.
        allowed = ["0.0.0.0", *(each.lower().strip("[]") for each in self.allowed_hosts)]
        if not is_loopback(host) and host not in allowed:
            advice = f"To send it your code and chat, add it to `allowed_hosts`: `brain config allowed-hosts {host}`."
            raise BusError(Code.UNAVAILABLE, f"{host} is not this machine. {advice}")

    @property
    def _who(self) -> str:
        return f"{'Ollama' if self.is_ollama else 'The model server'} at {urlsplit(self.url).netloc.rpartition('@')[2]}"

    def refusal(self, status: int, body: bytes) -> BusError:
        said = " ".join(body.decode(errors="replace").split())[:300]
        too_long = status in (400, 413, 500) and re.search(r"context.(size|length|window)", said, re.IGNORECASE)
        code = Code.TOO_LARGE if too_long else Code.REJECTED if status in (400, 422) else Code.UNAVAILABLE
        return BusError(code, f"{self._who} answered HTTP {status}: {said}")

    @contextmanager
    def plain_errors(self, of_the_client: type[Exception]) -> Iterator[None]:
        who = self._who
        try:
            yield
        except (OSError, of_the_client) as error:
            cause = str(error) or type(error).__name__
            fix = (
                "Start it (`ollama serve`), or correct ollama_url" if self.is_ollama else "Start it, or correct its URL"
            )
            raise BusError(Code.UNAVAILABLE, f"{who} cannot be reached ({cause}). {fix} in the settings.") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise BusError(Code.UNAVAILABLE, f"{who} sent a broken or unfinished answer. Check the URL.") from None

    def find(self, name: str) -> tuple[str, str]:
        """The server's own name for a model, and what tells one version of it from the next."""
        models = self.recent_models()
        if self.is_ollama:
            spellings = (name.lower(), f"{name.lower()}:latest")
            found = [id for id in models if id.lower() in spellings]
            found = found or [id for id in models if (entry := catalog.find(id)) and entry is catalog.find(name)]
        else:
            parts = [rf"(?<![\d.]){re.escape(part)}" for part in name.lower().split(":")]
            found = [id for id in models if id == name]
            found = found or [id for id in models if all(re.search(part, id.lower()) for part in parts)]
            found = found or (list(models) if len(models) == 1 else [])  # Such a server answers to any name.
        if not found:
            advice = f"Run `synapse models pull {name}`" if self.is_ollama else f"It has: {', '.join(models)[:300]}"
            raise BusError(Code.UNAVAILABLE, f"The model server does not have {name}. {advice}.")
        facts = models[found[0]]
        if facts.get("remote_host"):  # One of Ollama's cloud models.
            self.check_host(facts["remote_host"])
        return found[0], f"{self.url} {found[0]} {facts.get('digest') or facts.get('meta')}"

    def recent_models(self) -> dict[str, dict[str, Any]]:
        return _listing(self, int(time.monotonic() / _LISTING_FRESH_S))

    def models(self) -> dict[str, dict[str, Any]]:
        """With the standard library, as every actor that checks a tier's health comes through here."""
        with self.plain_errors(http.client.HTTPException):
            self.check_host(self.url)
            url = urlsplit(self.url)
            connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            with closing(connect(url.netloc.rpartition("@")[2], timeout=_LISTING_TIMEOUT_S)) as connection:
                connection.request(
                    "GET", url.path + ("/api/tags" if self.is_ollama else "/models"), None, self._headers
                )
                reply = connection.getresponse()
                if reply.status != 200:
                    raise self.refusal(reply.status, reply.read(1000))
                listing = json.load(reply)
            entries, key = (listing["models"], "name") if self.is_ollama else (listing["data"], "id")
            return {str(entry[key]): entry for entry in entries or []}


@lru_cache(4)
def _listing(endpoint: Endpoint, period: int) -> dict[str, dict[str, Any]]:
    return endpoint.models()


def endpoint_of(settings: ModelSettings) -> Endpoint:
    hosts = tuple(settings.allowed_hosts)
    if settings.backend == "ollama":
        return Endpoint(re.sub(r"(/api|/v1)?/*$", "", settings.ollama_url), True, "", hosts)
    url = settings.llama_server_url.rstrip("/").removesuffix("/chat/completions")
    return Endpoint(url if url.count("/") > 2 else f"{url}/v1", False, settings.llama_server_key, hosts)
