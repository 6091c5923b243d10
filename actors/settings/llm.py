"""The keys of the `brain` section, and of brain.json, that choose models and what runs them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from actors.settings.base import AnyCase, Dialled, OptionalPath, Port, Section

Backend = Literal["local", "llama-server", "ollama"]
_Hyphenated = BeforeValidator(lambda value: value.replace("_", "-") if isinstance(value, str) else value)
_WithScheme = BeforeValidator(
    lambda url: f"http://{url.strip()}" if isinstance(url, str) and url.strip() and "://" not in url else url
)
_Url = Annotated[str, Field(pattern=r"^((?i:https?)://[^\s/]\S*)?$"), _WithScheme, Dialled]
_Hosts = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)


class ModelSettings(Section):
    backend: Annotated[Backend, _Hyphenated, AnyCase] = Field(
        "local", description="What runs the models: `local` (llama-cpp-python), `llama-server` or `ollama`."
    )
    model_ingest: str = Field("", description="Tier 0, Reflex. Default: `fast_model`, `model`, or by hardware.")
    model_guardian: str = Field("", description="Tier 1, Sensory. Default: `fast_model`, `model`, or by hardware.")
    model_enrich: str = Field("", description="Tier 2, Specialist. Default: `model`, or by hardware.")
    model_orchestrate: str = Field("", description="Tier 3, Architect. Default: `model`, or by hardware.")
    model: str = Field("", description="For each tier that names no model of its own.")
    fast_model: str = Field("", description="The same for tiers 0 and 1, before `model`.")
    model_dir: OptionalPath = Field(None, description="Where pulled models are kept. Default: `models` in the home.")
    gguf_path: OptionalPath = Field(None, description="One GGUF file for all tiers, instead of models by name.")
    hf_repo: str = Field("", description="The Hugging Face repository that `brain config download` fetches from.")
    hf_filename: str = Field("", description="The file it fetches. Once in `model_dir`, it acts as `gguf_path`.")

    ollama_url: _Url = Field("http://localhost:11434", description="For the `ollama` backend.")
    llama_server_url: _Url = Field(
        "", description="Any OpenAI-style server, for the `llama-server` backend. Default: Synapse runs llama-server."
    )
    llama_server_key: str = Field("", pattern=r"^[!-~]*$", description="That server's API key.", repr=False)
    llama_server_port: Port = Field(0, description="Of the llama-server that Synapse runs, plus the tier. 0: any.")
    llama_bin_dir: OptionalPath = Field(None, description="Searched before PATH. Default: `bin` in the home.")
    llama_cpp_version: str = Field("", pattern=r"^[\w.-]*$", description="The release to download. Default: latest.")
    allowed_hosts: Annotated[list[str], _Hosts] = Field(
        [], description="Other machines that a backend's URL may name. They are sent your code and chat."
    )

    threads: int = Field(0, ge=0, le=1024, description="For each model. 0: the physical cores.")
    gpu_layers: int = Field(-1, ge=-1, description="-1: all, if the build has a GPU. Also `SYNAPSES_GPU_LAYERS`.")
    context_tokens: int = Field(4096, ge=256, le=262_144, description="Prompt and answer of one request, at most.")
    parallel: int = Field(16, ge=1, le=64, description="Bulk requests that a worker runs at once.")
    idle_s: float = Field(300, gt=0, description="A worker that is unused for this long exits, and frees its memory.")
    cache_results: bool = Field(True, description="Answer a repeated request from disk.")

    embedding_enabled: bool = Field(False, description="Turns on `/v1/embed`.")
    embed_model: str = Field("", description="A name from `synapse models list`, or the server's name for it.")
    embed_model_path: OptionalPath = Field(None, description="A GGUF file or an ONNX folder, instead of a name.")
    embed_hf_repo: str = Field("nomic-ai/nomic-embed-text-v1.5-GGUF", description="Where `brain setup` gets it.")
    embed_hf_filename: str = Field("nomic-embed-text-v1.5.Q4_K_M.gguf", description="The file there.")
    embed_port: Port = Field(0, description="Of the llama-server that Synapse runs for embeddings. 0: any.")
