"""Which model a tier uses, and whether it can be loaded. Nothing here loads one."""

import importlib.util
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from actors.home import home
from actors.installed import how_to_add, shell_line
from actors.llm import catalog, gguf_file, hardware
from actors.settings.llm import ModelSettings
from bus import BusError

_QUANTISATION = r"(i?q|b?f)\d\w*"
_SHARE_OF_MEMORY, _SHARE_OF_GPU = 0.5, 0.7  # That the weights may take. The context needs room too.
TIER_KEYS = ("model_ingest", "model_guardian", "model_enrich", "model_orchestrate")


@dataclass(frozen=True)
class Choice:
    name: str
    path: Path | None  # None if a server holds the model.


def model_dir(settings: ModelSettings) -> Path:
    return settings.model_dir or home() / "models"


def uses_files(settings: ModelSettings) -> bool:
    return settings.backend == "local" or (settings.backend == "llama-server" and not settings.llama_server_url)


def installed(settings: ModelSettings) -> list[Choice]:
    """Newest first."""
    files = [path for path in model_dir(settings).glob("*.[gG][gG][uU][fF]") if path.is_file()]
    return [of_file(path) for path in sorted(files, key=lambda path: -path.stat().st_mtime)]


def by_name(settings: ModelSettings, name: str) -> Choice:
    if not uses_files(settings):
        return Choice(name, None)
    if entry := catalog.find(name):
        return Choice(entry.name, model_dir(settings) / entry.file)
    is_file = name.lower().endswith(".gguf")
    path = model_dir(settings) / (Path(name).expanduser() if is_file else f"{name}.gguf")
    if path.exists():
        return of_file(path)
    last = name.lower().rpartition("/")[2]
    pattern = re.escape(last.removesuffix(".gguf"))
    if "/" in name and not is_file:  # As it was pulled: OWNER/MODEL-GGUF:QUANTISATION.
        repository, _, quantisation = last.partition(":")
        pattern = rf"{re.escape(repository.removesuffix('-gguf'))}[-.]{re.escape(quantisation) or _QUANTISATION}"
    pulled = (each for each in installed(settings) if each.path and re.fullmatch(pattern, each.path.stem.lower()))
    return next(pulled, Choice(name, path))


def named_for(settings: ModelSettings, tier: int) -> str:
    name: str = getattr(settings, TIER_KEYS[tier])
    return name or (settings.fast_model if tier < 2 else "") or settings.model


def defaults_for(settings: ModelSettings, tier: int) -> list[catalog.Entry]:
    gpu = hardware.has_gpu() and hardware.gpu_layers(settings) > 0
    gpu = gpu and (settings.backend != "local" or hardware.build_has_gpu())
    limits = [hardware.memory_gigabytes() * _SHARE_OF_MEMORY]
    limits += [hardware.gpu_gigabytes() * _SHARE_OF_GPU] if gpu else []
    return catalog.ladder(tier, gpu, min(limits))


def for_all_tiers(settings: ModelSettings) -> Path | None:
    fetched = model_dir(settings) / Path(settings.hf_filename).name
    return (settings.gguf_path or (fetched if fetched.is_file() else None)) if uses_files(settings) else None


def wanted(settings: ModelSettings) -> list[str]:
    """What the tiers would use if all were pulled."""
    names = (named_for(settings, tier) or defaults_for(settings, tier)[0].name for tier in range(len(TIER_KEYS)))
    return [] if for_all_tiers(settings) else list(dict.fromkeys(names))


def for_tier(settings: ModelSettings, tier: int) -> Choice:
    if path := for_all_tiers(settings):
        return of_file(path)
    if name := named_for(settings, tier):
        return by_name(settings, name)
    ladder = [by_name(settings, entry.name) for entry in defaults_for(settings, tier)]
    if not uses_files(settings):
        return ladder[0]
    # Nobody chose, so whatever has been pulled is better than nothing.
    chatty = [each for each in installed(settings) if not _is_for_embeddings(settings, each)]
    return next((each for each in ladder if each in chatty), (chatty or ladder)[0])


def settled(settings: ModelSettings, tier: int) -> Choice:
    """`for_tier`, but if nobody chose and a server lacks the default, a model of either family that it has."""
    model = for_tier(settings, tier)
    if model.path is None and not named_for(settings, tier):
        from actors.llm.endpoint import endpoint_of

        with suppress(BusError):
            held = {name.lower() for name in endpoint_of(settings).recent_models()}
            others = [entry.name for gpu in (True, False) for entry in catalog.ladder(tier, gpu, float("inf"))]
            return Choice(next((name for name in (model.name, *others) if name in held), model.name), None)
    return model


def for_embeddings(settings: ModelSettings) -> Choice:
    if settings.embed_model_path:
        return of_file(settings.embed_model_path)
    if settings.embed_model:
        return by_name(settings, settings.embed_model)
    fetched = model_dir(settings) / Path(settings.embed_hf_filename).name
    # Synapses Intelligence embedded with that file whatever the backend, and stored vectors depend on it.
    return of_file(fetched) if uses_files(settings) or fetched.is_file() else Choice(catalog.EMBEDDER.name, None)


def version_of(model: Choice) -> str:
    """Changes when the file does. A server's model has only its name."""
    with suppress(OSError):
        if model.path:
            facts = model.path.stat()
            return f"{model.path} {facts.st_size} {facts.st_mtime_ns}"
    return model.name


def first_tier_alike(settings: ModelSettings, tier: int) -> int:
    """Tiers with one model share the worker of the lowest, so that the weights are held once."""
    model = for_tier(settings, tier)
    return next((lower for lower in range(tier) if for_tier(settings, lower) == model), tier)


def obstacle(settings: ModelSettings, tier: int) -> str:
    return examined(settings, tier)[1]


def examined(settings: ModelSettings, tier: int) -> tuple[Choice, str]:
    """The tier's model, and why it cannot be loaded, if so. May wait for a server, briefly."""
    model = settled(settings, tier)
    if model.path is None:
        from actors.llm.endpoint import endpoint_of  # Only these backends need an HTTP client.

        try:
            endpoint_of(settings).find(model.name)
        except BusError as error:
            return model, error.message
        return model, ""
    return model, file_obstacle(model) or runner_obstacle(settings)


def file_obstacle(model: Choice) -> str:
    assert model.path
    try:
        fault = gguf_file.fault_of(model.path)
    except FileNotFoundError:
        advice = f"Run `synapse models pull {model.name}`" if catalog.find(model.name) else "See `synapse models list`"
        return f"The model {model.name} is not at {model.path}. {advice}."
    except OSError as error:
        return f"Cannot read the model at {model.path}: {error.strerror}."
    pull = shell_line("synapse", "models", "pull", model.name)
    advice = f"Delete it, then run `{pull}`" if catalog.find(model.name) else "Delete it, then pull or copy it again"
    return fault and f"{model.path} {fault}. {advice}."


def runner_obstacle(settings: ModelSettings) -> str:
    if settings.backend == "llama-server":
        return "" if llama_server(settings) else "llama-server is not installed. Run `brain setup --llama-server`."
    if importlib.util.find_spec("llama_cpp"):
        return ""
    advice = f"Run `{how_to_add('llama')}`, or without a compiler `brain setup --llama-server`."
    return f"The local backend needs llama-cpp-python. {advice}"


def bin_dir(settings: ModelSettings) -> Path:
    return settings.llama_bin_dir or home() / "bin"


def llama_server(settings: ModelSettings) -> Path | None:
    ours = sorted(path for name in ("llama-server", "llama-server.exe") for path in bin_dir(settings).rglob(name))
    found = ours[-1] if ours else shutil.which("llama-server")
    return Path(found) if found else None


def of_file(path: Path) -> Choice:
    entry = catalog.find(path.name)
    return Choice(entry.name if entry else path.stem, path)


def _is_for_embeddings(settings: ModelSettings, model: Choice) -> bool:
    return model == for_embeddings(settings) or "embed" in model.name.lower()
