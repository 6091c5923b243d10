import random

import gguf
import numpy as np
import pytest

from actors.llm import catalog, choice, gguf_file, pull
from actors.settings.llm import ModelSettings
from bus import BusError
from tests.support.models import tiny_embedder, tiny_model


def small_model(path, alignment=32):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_custom_alignment(alignment)
    writer.add_token_list(["a", "bé", "c"])
    writer.add_token_scores([0.5, 1.0, 2.0])
    writer.add_tensor("first", np.ones((3, 5), np.float16))
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("last", gguf.quantize(np.ones((4, 256), np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.read_bytes()


def fault_in(folder, content):
    gguf_file._fault.cache_clear()
    (folder / "m.gguf").write_bytes(content)
    return gguf_file.fault_of(folder / "m.gguf")


def test_real_models_are_whole():
    assert [gguf_file.fault_of(path) for path in (tiny_model(), tiny_embedder())] == ["", ""]


def test_the_block_sizes_are_those_of_llama_cpp():
    assert gguf_file.BLOCKS.items() <= gguf.GGML_QUANT_SIZES.items()


@pytest.mark.parametrize("alignment", [32, 64])
def test_a_file_that_is_cut_anywhere_is_noticed(tmp_path, alignment):
    whole = small_model(tmp_path / "m.gguf", alignment)
    assert not fault_in(tmp_path, whole)
    for length in (*range(4, 400, 3), len(whole) - 1):
        assert "cut short" in fault_in(tmp_path, whole[:length])


def test_noise_in_the_header_never_raises(tmp_path):
    whole, dice = small_model(tmp_path / "m.gguf"), random.Random(1)
    for start in (4, 8, 24):
        assert fault_in(tmp_path, whole[:start] + bytes(5000)) and fault_in(
            tmp_path, whole[:start] + dice.randbytes(5000)
        )
    for _ in range(500):
        content = bytearray(whole)
        content[dice.randrange(4, 350)] = dice.choice([0, 1, 9, 127, 255])
        assert isinstance(fault_in(tmp_path, content), str)


def test_a_damaged_model_is_neither_available_nor_taken_for_pulled(tmp_path):
    path, settings = tmp_path / catalog.TINY.file, ModelSettings(model_dir=tmp_path)
    path.write_bytes(small_model(path)[:-1])
    assert "cut short" in choice.obstacle(settings, 0)
    with pytest.raises(BusError, match="Delete it, then run `synapse models pull smollm2:135m`"):
        pull.ensure(settings, catalog.TINY.name)
