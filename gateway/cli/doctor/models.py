"""The brain, and the models of the brain, the agent and the notes. None is downloaded, and none generates."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from actors.agent.providers import ADVISED_MODEL, suits
from actors.brain import store
from actors.installed import how_to_add
from actors.llm import choice
from actors.llm.endpoint import endpoint_of
from actors.settings.llm import ModelSettings
from actors.settings.model import Settings
from actors.settings.notes import EmbeddingSettings
from actors.setup.providers import find_providers
from bus import BusError
from bus.loop import run
from gateway.cli.doctor.databases import database
from gateway.cli.doctor.finding import Finding, Findings, as_warning, ok, problem, problem_in, typed, warning
from gateway.cli.doctor.machine import import_failure

_MODULES_OF = {"llama": ("llama_cpp", "jinja2"), "onnx": ("onnxruntime", "tokenizers")}
_TIERS = range(len(choice.TIER_KEYS))
_AGENT_TIER = 2
_CHECK_BACKEND = "Check its address and key; `brain config` shows them."


def _extra(extra: str) -> Findings:
    if not all(map(find_spec, _MODULES_OF[extra])):
        fix = f"Run `{how_to_add(extra)}`. If it has no build for this Python, install Synapse on an older one."
        yield problem(f"The `{extra}` extra is not installed.", fix)
    elif failure := import_failure(_MODULES_OF[extra]):
        fix = "Install it again on this machine, with no cached build; docs/install.md says how."
        yield problem(f"The `{extra}` extra does not load: {failure}.", fix)


def _problems(reasons: Iterable[str]) -> list[Finding]:
    return [problem_in(reason, _CHECK_BACKEND) for reason in dict.fromkeys(reasons) if reason]


def _tiers(settings: ModelSettings) -> Findings:
    examined = [choice.examined(settings, tier) for tier in _TIERS]
    # A missing file would hide a missing runner until it had been pulled.
    runner = choice.runner_obstacle(settings) if choice.uses_files(settings) else ""
    faults = _problems([runner, *(reason for _, reason in examined)])
    faults += _extra("llama") if settings.backend == "local" and not runner else ()
    yield from faults or [ok(f"{settings.backend}: {', '.join(dict.fromkeys(model.name for model, _ in examined))}")]


def _file_model(path: Path, *, has_runner: bool = False) -> Findings:
    if path.suffix.lower() == ".gguf":
        yield from _problems([choice.file_obstacle(choice.of_file(path))])
        yield from () if has_runner else _extra("llama")
    else:
        if not path.exists():
            yield problem(f"There is no embedding model at {path}.", "Put it there, or correct the setting.")
        yield from _extra("onnx")


def brain(settings: Settings) -> Findings:
    if not (section := settings.brain):
        return
    yield from _tiers(section)
    if section.embedding_enabled:
        model = choice.for_embeddings(section)
        if model.path:
            yield from _file_model(model.path, has_runner=bool(choice.llama_server(section)))
        else:
            try:
                endpoint_of(section).find(model.name)
            except BusError as error:
                yield problem_in(f"For embeddings: {error}", _CHECK_BACKEND)
    for part in choice.model_dir(section).glob(".*.part"):
        cause = f"A download of {part.name[1:].removesuffix('.part')} is unfinished."
        yield warning(cause, f"Pull it again, which resumes, or delete {part}.")
    yield from _brain_database(section.db_path)


def _brain_database(db_path: Path | None) -> Findings:
    cure = "Stop Synapse, then restore it from a backup, or move it and its -wal file away to start empty."
    if db_path and (faults := list(database(db_path, cure))):
        yield from faults
        return
    path, _ = store.locate(db_path)
    if path != db_path and (faults := list(database(path, cure))):
        yield from faults
        return
    store.kind_of(path)  # It refuses another program's file, and a newer version's.


def embedding(settings: EmbeddingSettings) -> Findings:
    if settings.url:
        from actors.embed.models import load_model

        try:
            load_model(settings)(["doctor"])
        except BusError as error:
            yield problem_in(error, "Check notes.embedding.")
    elif os.path.isabs(settings.model):
        yield from _file_model(Path(settings.model))
    else:
        yield from _extra("onnx")


def agent(settings: Settings) -> Findings:
    """The device works without it, so no model is a problem only if one was asked for."""
    if not settings.restim:
        return
    wanted, kind, ours = settings.agent.model, settings.agent.provider, settings.brain or ModelSettings()
    urls = [getattr(settings.agent, f"{name}_url") * (kind in ("auto", name)) for name in ("ollama", "lm_studio")]
    providers = run(find_providers(*urls))
    offered = [name for each in providers for name in each.models]
    reasons = [each.error for each in providers if each.error]
    if kind in ("auto", "builtin"):
        examined = [choice.examined(ours, tier) for tier in _TIERS]
        offered += [model.name for model, reason in examined if not reason]
        reasons += filter(None, [examined[_AGENT_TIER][1]] if kind == "builtin" else [])
    if usable := [name for name in dict.fromkeys(offered) if suits(name, wanted)]:
        yield ok(", ".join(usable[:3]))
        return
    if offered and wanted:
        yield problem(f"No provider has the model {wanted}.", f"Set agent.model to one of: {', '.join(offered)[:300]}.")
        return
    pull = typed("synapse", "models", "pull", choice.named_for(ours, _AGENT_TIER) or ADVISED_MODEL)
    fix = f"Start Ollama or LM Studio's server with a model, or check its address under `agent`. Or run {pull}."
    if kind == "builtin" and reasons:
        yield problem_in(f"The chat has no model: {reasons[0]}", fix)
    else:
        fault = problem(" ".join(["The chat has no model.", *reasons]), fix)
        yield as_warning(fault) if kind == "auto" and not wanted else fault
