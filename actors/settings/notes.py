"""The `notes` section."""

import os
import re

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from actors.settings.base import OptionalPath, Section, SettingsPath

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.gguf)(?<!\.onnx)")


class EmbeddingSettings(Section):
    url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="An Ollama or OpenAI-style endpoint. It is sent your notes."
    )
    model: str = Field(
        min_length=1,
        description="A Hugging Face repository with an ONNX model, which is then downloaded; the path of an ONNX "
        "folder or a GGUF file; or, with `url`, the endpoint's name for a model.",
    )
    api_key: str | None = Field(None, pattern=r"^[!-~]*$", description="For the endpoint.", repr=False)
    query_prefix: str = Field("", description="For models that want one, such as `query:`.")
    passage_prefix: str = Field("", description="Likewise, such as `passage:`.")
    max_tokens: int = Field(256, ge=16, le=8192, description="How much of each section is embedded.")

    @field_validator("model", mode="before")
    @classmethod
    def _anchor_path(cls, model: object, info: ValidationInfo) -> object:
        if isinstance(model, str) and model.strip() and not info.data.get("url") and info.mode != "json":
            path = TypeAdapter(SettingsPath).validate_python(model, context=info.context)
            if os.path.exists(path) or not _REPOSITORY.fullmatch(model.strip()):
                return str(path)
        return model


class NotesSettings(Section):
    vault: OptionalPath = Field(None, description="The folder of Markdown notes. Also `OBSIDIAN_VAULT`.")
    db: OptionalPath = Field(None, description="The index file. Also `SYNAPTIC_DB`.")
    embedding: EmbeddingSettings | None = Field(None, description="Turns on hybrid search.")
