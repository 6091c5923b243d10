"""Fetches a model from Hugging Face into the model folder. Only a person's command leads here."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub as hub
from filelock import FileLock

from actors.files import write_atomically
from actors.llm import catalog, choice
from actors.settings.llm import ModelSettings
from bus import BusError, Code

_SOURCE = re.compile(
    r"(?:(?:https?://)?(?:hf\.co|huggingface\.co)/)?(?P<repository>[\w.-]+/[\w.-]+)"
    r"(?:[:/](?:(?:blob|resolve)/main/)?(?P<file>[^?]+))?/?(?:\?.*)?"
)
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_DESCRIBING = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


class Onlooker:
    """Whoever asked for a download. This one agrees to any, and shows the usual progress bar."""

    bar: Any = None  # A subclass of tqdm, to be given the progress instead.

    def agrees(self, what: str, size: int) -> bool:
        return True

    def ask(self, what: str, size: int) -> None:
        if not self.agrees(what, size):
            raise BusError(Code.REJECTED, f"{what} ({size / 1e9:.1f} GB) was not downloaded. Add --yes to agree.")


ANYONE = Onlooker()


def ensure(settings: ModelSettings, name: str, onlooker: Onlooker = ANYONE) -> Path:
    """The file of a catalogue name or of `owner/repository[:file or quantisation]`. Offline once it is there."""
    folder = choice.model_dir(settings)
    if entry := catalog.find(name):
        if entry.converted:
            return _convert(entry.repository, folder / entry.file, onlooker)
        return fetch(entry.repository, entry.file, folder, onlooker)
    if not (source := _SOURCE.fullmatch(name.strip())):
        advice = "Give a name from `synapse models list`, or a Hugging Face repository as OWNER/NAME."
        raise BusError(Code.NOT_FOUND, f"No model is called {name}. {advice}")
    repository, wanted = source["repository"], (source["file"] or "").lower()
    with _plain_errors(repository):
        files = hub.list_repo_files(repository)
    whole = [file for file in files if file.lower().endswith(".gguf") and not re.search(r"mmproj|-of-\d+\.", file)]
    if not whole and not wanted and "config.json" in files:
        return _convert(repository, folder / f"{repository.partition('/')[2]}-Q8_0.gguf", onlooker)
    for ending in [wanted] if wanted else _PREFERRED:
        for file in sorted(whole, key=len):
            if re.search(rf"(^|[-./]){re.escape(ending.removesuffix('.gguf'))}\.gguf$", file.lower()):
                return fetch(repository, file, folder, onlooker)
    if len(whole) == 1 and not wanted:
        return fetch(repository, whole[0], folder, onlooker)
    offer = f"Add one of these after a colon: {', '.join(whole)}." if whole else "It has no GGUF in one piece."
    raise BusError(Code.NOT_FOUND, f"Cannot tell which file of {repository} to pull. {offer}")


def fetch(repository: str, file: str, folder: Path, onlooker: Onlooker = ANYONE) -> Path:
    target = folder / PurePosixPath(file).name
    with _claimed(target, repository), _plain_errors(repository):
        if not target.exists():
            _download(repository, [file], folder, onlooker)
    return target


def _convert(repository: str, target: Path, onlooker: Onlooker) -> Path:
    with _claimed(target, repository), _plain_errors(repository):
        if target.exists():
            return target
        from actors.llm import convert

        source = source_of(target)
        files = hub.list_repo_files(repository)
        weights = [file for file in files if re.fullmatch(r"model[\w-]*\.safetensors", file)]
        if not weights or "tokenizer.json" not in files:
            raise BusError(Code.REJECTED, f"{repository} has neither GGUF nor safetensors with a tokenizer.json.")
        _download(repository, [file for file in _DESCRIBING if file in files], source, ANYONE)
        try:
            convert.check(source)
        except BusError:
            shutil.rmtree(source)
            raise
        _download(repository, weights, source, onlooker)
        convert.convert(source, source / "converted")
        os.replace(source / "converted", target)
        shutil.rmtree(source)
    return target


def _download(repository: str, files: list[str], folder: Path, onlooker: Onlooker) -> None:
    """`hf_hub_download` neither resumes after an interruption nor checks a hash, so we use the call below it."""
    from huggingface_hub.file_download import http_get  # Slow to import, and a listing downloads nothing.
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    missing = [file for file in files if not (folder / PurePosixPath(file).name).exists()]
    facts = {file: hub.get_hf_file_metadata(hub.hf_hub_url(repository, file)) for file in missing}
    onlooker.ask(repository, sum(fact.size or 0 for fact in facts.values()))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file, fact in facts.items():
        target = folder / PurePosixPath(file).name
        part = part_of(target)
        if part.exists() and part.stat().st_size > (fact.size or 0):
            part.unlink()
        with part.open("ab") as output:
            url = hub.hf_hub_url(repository, file, revision=fact.commit_hash)
            http_get(
                url,
                output,
                resume_size=output.tell(),
                headers=build_hf_headers(),
                expected_size=fact.size,
                displayed_filename=target.name,
                tqdm_class=onlooker.bar,
            )
        if not _has_hash(part, fact.etag or ""):
            part.unlink()
            raise BusError(Code.UNAVAILABLE, f"{file} arrived with the wrong checksum and was deleted. Pull it again.")
        os.replace(part, target)


def source_of(target: Path) -> Path:
    """Where the safetensors wait until they are converted."""
    return target.with_name(f".{target.stem}.source")


def origin_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.origin")


def part_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.part")


def _has_hash(path: Path, etag: str) -> bool:
    """The hub names a large file by its SHA-256, and a small one by its git blob id."""
    is_blob_id = len(etag) == 40
    start = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if is_blob_id else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == etag


@contextmanager
def _claimed(target: Path, repository: str) -> Iterator[None]:
    """One pull at a time. Repositories reuse file names, and one's model must not pass for another's."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(target.parent / ".pull.lock"):
        origin = origin_of(target)
        if target.exists() and origin.exists() and (other := origin.read_text()).lower() != repository.lower():
            advice = f"Rename it, or run `synapse models rm {target.stem}`."
            raise BusError(Code.CONFLICT, f"{target} is already there, from {other}. {advice}")
        is_new = not target.exists()
        if not is_new and (reason := choice.file_obstacle(choice.of_file(target))):
            raise BusError(Code.CONFLICT, reason)
        yield
        if is_new:
            write_atomically(origin, repository)


@contextmanager
def _plain_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except BusError:
        raise
    except Exception as error:  # The hub's errors and its HTTP library's share no narrower class.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        advice = "Check the name and the connection, then run this again: it resumes."
        raise BusError(Code.UNAVAILABLE, f"Cannot pull {repository}: {cause.rstrip('.')}. {advice}") from error
