"""`brain setup`, `brain benchmark` and `brain config download`."""

import asyncio
import sys
from contextlib import suppress

from actors.llm import api, choice, probe, pull, release, shelf
from actors.llm.endpoint import endpoint_of
from actors.settings.brain_json import save_keys
from actors.settings.llm import ModelSettings
from bus import BusError, Code
from gateway.cli.brain import brain_section, parser_for, warn_if_outranked

_UNASKED_BYTES = 1e9


class _Asking(pull.Onlooker):
    """For downloads that the person did not name."""

    def agrees(self, what: str, size: int) -> bool:
        if size < _UNASKED_BYTES:
            return True
        with suppress(EOFError):
            question = f"Download {what} ({size / 1e9:.1f} GB)? [y/N] "
            return sys.stdin.isatty() and input(question).strip().lower() in ("y", "yes")
        return False


def setup(arguments: list[str]) -> int:
    parser = parser_for("setup")
    backends = parser.add_mutually_exclusive_group()
    for backend in ("local", "llama-server", "ollama"):
        flags = (f"--{backend}", f"-{backend}")
        backends.add_argument(*flags, dest="backend", action="store_const", const=backend, help="use this backend")
    parser.add_argument("--with-embeddings", "-with-embeddings", action="store_true", help="also turn on /v1/embed")
    parser.add_argument("--yes", "-y", action="store_true", help="download models of 1 GB or more without asking")
    options = parser.parse_args(arguments)
    settings = brain_section(options.config, backend=options.backend)
    _provide_runner(settings)
    keys = {"enabled": True, "backend": settings.backend}
    keys |= {"embedding_enabled": True} if options.with_embeddings else {}
    print(f"Saved the backend {settings.backend} in {save_keys(keys)}.")
    warn_if_outranked(options.config, keys)

    onlooker = pull.ANYONE if options.yes else _Asking()
    faults = [_provide(settings, name, onlooker) for name in choice.wanted(settings)]
    if options.with_embeddings or settings.embedding_enabled:
        faults.append(_provide(settings, None, onlooker))
    for tier, role in enumerate(api.TIERS):
        model, reason = choice.examined(settings, tier)
        faults.append(reason)
        print(f"Tier {tier}, {role}: {model.name}, {reason or 'ready.'}")
    return 1 if any(faults) else 0


def _provide_runner(settings: ModelSettings) -> None:
    if not choice.uses_files(settings):
        endpoint_of(settings).models()
    elif settings.backend == "llama-server":
        print(f"Using {choice.llama_server(settings) or release.install(settings)}.")
    elif reason := choice.runner_obstacle(settings):
        raise BusError(Code.UNAVAILABLE, reason)


def _provide(settings: ModelSettings, name: str | None, onlooker: pull.Onlooker) -> str:
    """Without a name, the embedding model. One failure does not stop the other downloads."""
    model = choice.by_name(settings, name) if name else choice.for_embeddings(settings)
    try:
        if model.path and model.path.exists():
            pass
        elif model.path and not (name or settings.embed_model or settings.embed_model_path):
            pull.fetch(settings.embed_hf_repo, settings.embed_hf_filename, model.path.parent, onlooker)
        elif model.path or settings.backend == "ollama":
            shelf.add(settings, model.name, onlooker)
    except BusError as error:
        print(f"brain: {error}", file=sys.stderr)
        return error.message
    return ""


def download(config: str | None) -> int:
    settings = brain_section(config)
    if not (settings.hf_repo and settings.hf_filename):
        raise BusError(Code.INVALID, "First run `brain config hf-repo OWNER/NAME` and `brain config hf-filename FILE`.")
    path = pull.fetch(settings.hf_repo, settings.hf_filename, choice.model_dir(settings))
    print(f"Saved gguf_path {path} in {save_keys({'gguf_path': str(path)})}.")
    warn_if_outranked(config, ["gguf_path"])
    if not choice.uses_files(settings):
        print(f"brain: {settings.backend} serves its own models. Run `brain config backend local`.", file=sys.stderr)
    return 0


def benchmark(arguments: list[str]) -> int:
    settings = brain_section(parser_for("benchmark").parse_args(arguments).config)
    print(f"{'tier':<14}{'model':<26}{'load s':>8}{'first token s':>15}{'tokens/s':>10}{'answer s':>10}{'bulk/s':>8}")
    results: dict[int, probe.Figures | BusError] = {}
    for tier, role in enumerate(api.TIERS):
        try:
            results[tier] = results.get(choice.first_tier_alike(settings, tier)) or asyncio.run(
                probe.measure(settings, tier)
            )
        except BusError as error:
            results[tier] = error
        row = f"{f'{tier} {role}':<14}{choice.settled(settings, tier).name:<25} "
        if isinstance(it := results[tier], BusError):
            print(row + it.message, flush=True)
        else:
            row += f"{it.load_s:8.2f}{it.first_token_s:15.2f}{it.tokens_a_second:10.1f}"
            print(f"{row}{it.answer_s:10.2f}{it.bulk_a_second:8.2f}", flush=True)
    if isinstance(ingest := results[0], probe.Figures):
        print(f"\nAn ingest has time enough with `brain config timeout-ms {ingest.timeout_ms}`.")
    return 1 if any(isinstance(result, BusError) for result in results.values()) else 0
