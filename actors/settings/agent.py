"""The `agent` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from actors.settings.base import AnyCase, Dialled, Section

Mode = Annotated[Literal["observe", "act"], AnyCase]
Interval = Annotated[float, Field(ge=0.1, le=86_400)]
SAFE_WORDS = ("stop", "red")

_Underscored = BeforeValidator(lambda name: name.replace("-", "_").replace(" ", "_") if isinstance(name, str) else name)
_WithScheme = BeforeValidator(
    lambda url: f"http://{url.strip()}" if isinstance(url, str) and url.strip() and "://" not in url else url
)
_Url = Annotated[str, _WithScheme, Dialled]


def _split_at_commas(value: object) -> object:
    """Or `safe_words: stop, red` would be one phrase that nobody ever types."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list):
        return value
    if not all(isinstance(item, str) for item in items):
        raise ValueError('should be words. Put quotes round one such as "no" or "911"')
    return [word.strip() for item in items for word in item.split(",") if word.strip()]


_Words = Annotated[list[str], BeforeValidator(_split_at_commas)]


class AgentSettings(Section):
    provider: Annotated[Literal["auto", "ollama", "lm_studio", "builtin"], _Underscored, AnyCase] = Field(
        "auto", description="`ollama`, `lm_studio`, `builtin` (our own workers), or `auto` for the first with a model."
    )
    ollama_url: _Url = Field("http://localhost:11434", description="Another machine named here is sent your chat.")
    lm_studio_url: _Url = Field("http://localhost:1234", description="Or any OpenAI-style server.")
    model: str = Field("", description="Default: the provider's first model that can call tools.")
    context_tokens: int = Field(
        8192, ge=4096, le=262_144, description="For Ollama and LM Studio. Our workers have `brain.context_tokens`."
    )
    toolsets: _Words = Field(
        ["device", "memory", "notes", "code"], description="Offered from the start, if their part is on."
    )
    more_toolsets: _Words = Field(
        ["patterns", "profiles", "recording"], description="Offered once the model asks for them."
    )
    loop_interval_s: Interval = Field(30, description="From the start of one tick to the start of the next.")
    loop_mode: Mode = Field("observe", description="`observe` may read and stop. `act` may also change the output.")
    max_tool_calls_per_tick: int = Field(2, ge=0, le=100, description="An emergency stop is always allowed.")
    system_prompt_extra: str = Field("", description="Added to the end of the system prompt.")
    safe_words: _Words = Field(
        list(SAFE_WORDS), min_length=1, description="Words or phrases that make a chat message an emergency stop."
    )
