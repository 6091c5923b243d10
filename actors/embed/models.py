"""The three kinds of embedding model. Each imports its library only when it is chosen."""

import json
import os
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from actors.installed import how_to_add
from actors.settings.notes import EmbeddingSettings
from bus import BusError, Code

Matrix = NDArray[np.float32]
Embed = Callable[[list[str]], Matrix]  # a row for each text, of any length; safe to call from two threads
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"


def load_model(settings: EmbeddingSettings, threads: int = 0, gpu_layers: int = 0) -> Embed:
    if settings.url:
        return _Endpoint(settings)
    is_gguf = settings.model.lower().endswith(".gguf")
    try:
        if not os.path.isabs(settings.model):
            return _Onnx(_download(settings.model), settings.max_tokens)
        path = Path(settings.model).resolve(strict=True)
        if not is_gguf:
            return _Onnx(path, settings.max_tokens)
        from actors.llm.local.encoder import Encoder

        # Unless the caller takes turns, half the cores: they spin, and would fight a language model.
        return Encoder(path, settings.max_tokens, threads or max(1, (os.cpu_count() or 2) // 2), gpu_layers)
    except ModuleNotFoundError as error:
        advice = f"Run `{how_to_add('llama' if is_gguf else 'onnx')}`."
        raise BusError(Code.UNAVAILABLE, f"The embedding model needs {error.name}. {advice}") from None
    except Exception as error:  # these libraries share no narrower class
        cause = " ".join(str(error).split())[:300]
        message = f"Cannot load the embedding model {settings.model}: {cause}. Check notes.embedding.model."
        raise BusError(Code.UNAVAILABLE, message) from error


def _download(repository: str) -> Path:
    """The folder of a repository's model. Once it is in the cache, the network is left alone."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def fetched(name: str) -> str | None:
        try:
            return hf_hub_download(repository, name)
        except EntryNotFoundError:
            return None

    # The tokeniser comes last, so its presence shows that the download was finished.
    tokeniser = try_to_load_from_cache(repository, "tokenizer.json")
    if not (isinstance(tokeniser, str) and _onnx_file(Path(tokeniser).parent)):
        if not any(map(fetched, _ONNX_FILES)):
            raise ValueError("Hugging Face cannot be reached, or has no ONNX model by that name")
        fetched(_POOLING)
        tokeniser = hf_hub_download(repository, "tokenizer.json")
    return Path(tokeniser).parent


def _onnx_file(folder: Path) -> Path | None:
    return next((folder / name for name in _ONNX_FILES if (folder / name).exists()), None)


class _Onnx:
    def __init__(self, path: Path, max_tokens: int) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        file = _onnx_file(path) if path.is_dir() else path
        folder = next((own for own in (path, *path.parents[:2]) if (own / "tokenizer.json").exists()), None)
        if not (file and folder):
            raise ValueError("it needs a model.onnx and a tokenizer.json")
        onnxruntime.disable_telemetry_events()  # For Windows builds that ignore ORT_DISABLE_TELEMETRY.
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leaves idle cores to searches
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        outputs = [entry.name for entry in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        self._pooled = slice(1 if pooling.get("pooling_mode_cls_token") else None)
        tokeniser = Tokenizer.from_file(folder / "tokenizer.json")
        tokeniser.padding, tokeniser.truncation = None, Truncation(max_length=max_tokens)
        self._tokeniser = tokeniser.compile()

    def __call__(self, texts: list[str]) -> Matrix:
        # One at a time: on a CPU padding costs what batching saves, and a quantised model's answer would depend on
        # the rest of its batch.
        return np.stack([self._embed(text) for text in texts])

    def _embed(self, text: str) -> Matrix:
        ids = np.array([self._tokeniser.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run([self._output], {name: feed[name] for name in self._inputs})[0][0]
        vector: Matrix = output if output.ndim == 1 else output[self._pooled].mean(axis=0)
        return vector


class _Endpoint:
    """Ollama's `/api/embed` if the URL ends so, else the OpenAI-style `/embeddings`, which Ollama has too."""

    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        url = urlsplit(settings.url or "")
        path = url.path.rstrip("/") or "/v1"
        self._url = url._replace(path=path if path.endswith(("/embed", "/embeddings")) else f"{path}/embeddings")
        # Notes go to the address that was given, never to a proxy that the environment happens to name.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, texts: list[str]) -> Matrix:
        try:
            return self._post(texts)
        except BusError as error:
            # We cannot count the endpoint's tokens, and one text that is too long must not hold up all the others.
            if error.code is not Code.TOO_LARGE or (len(texts[0]) < 100 and len(texts) == 1):
                raise BusError(Code.UNAVAILABLE, error.message) from None
        if len(texts) > 1:
            return np.concatenate([self([text]) for text in texts])
        return self([texts[0][: len(texts[0]) // 2]])

    def _post(self, texts: list[str]) -> Matrix:
        code = Code.UNAVAILABLE
        body = json.dumps({"model": self._settings.model, "input": texts}).encode()
        request = urllib.request.Request(self._url.geturl(), body, {"Content-Type": "application/json"})
        if self._settings.api_key:
            request.add_unredirected_header("Authorization", f"Bearer {self._settings.api_key}")
        try:
            with self._opener.open(request, timeout=120) as response:
                reply = json.load(response)
            rows = reply.get("embeddings") or [
                item["embedding"] for item in sorted(reply["data"], key=lambda item: item["index"])
            ]
            matrix = np.array(rows, np.float32)
            if matrix.ndim != 2 or len(matrix) != len(texts) or not (matrix.size and np.isfinite(matrix).all()):
                raise ValueError
            return matrix
        except HTTPError as error:  # its body may quote a note, so it is not repeated
            cause = f"answered HTTP {error.code}"
            code = Code.TOO_LARGE if error.code in (400, 413, 500) else code  # servers differ on which it is
        except (OSError, HTTPException) as error:
            cause = f"cannot be reached ({getattr(error, 'reason', error)})"
        except (ValueError, KeyError, TypeError, AttributeError):
            cause = "did not answer with a vector for each text"
        advice = "Check url, model and api_key under notes.embedding."
        raise BusError(code, f"The embedding endpoint at {self._url.hostname} {cause}. {advice}")
