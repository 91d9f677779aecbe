"""`xdsl-ascend profile` on models of transformers, and on the files of torch and ONNX."""

import json

import huggingface_hub
import pytest
import torch
import transformers as hf
from programs import command
from xdsl_ascend.api.profiling import load_pretrained
from xdsl_ascend.interop.workload import ModelInputs

SMALL = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 96}


def profiled(*words):
    status, out, err = command("profile", *words, "--json")
    assert status == 0, err
    return json.loads(out)[0]


def refused(*words):
    status, _, err = command("profile", *words)
    assert status == 2
    return err


@pytest.mark.parametrize(("past", "tokens"), [(0, 16), (48, 1)])
def test_a_decoder(tmp_path, past, tokens):
    config = hf.LlamaConfig(**SMALL, num_key_value_heads=2, vocab_size=320, tie_word_embeddings=True)
    config.save_pretrained(tmp_path)
    found = profiled(tmp_path, "--batch", 2, "--tokens", tokens, "--past", past, "--dtype", "bfloat16")
    assert found["description"].startswith("LlamaForCausalLM in bf16")
    assert found["tokens_per_second"] == pytest.approx(2 * tokens / found["time_us"] * 1e6)
    bytes_a_position = 2 * 2 * 2 * 32 * 2  # layers, keys and values, batch, features, bytes
    assert found["memory"]["cache_bytes"] == bytes_a_position * (2 * past + tokens)
    assert found["memory"]["other_bytes"] == 2 * tokens * 8 + 2 * 320 * 2
    parameters = hf.LlamaForCausalLM(config).num_parameters()
    assert found["memory"]["weights_bytes"] == pytest.approx(2 * parameters, rel=0.1)
    assert any("layernorm" in row["module"] for row in found["kernels"])
    assert any("silu" in row["name"] for row in found["kernels"])
    assert all("/transformers/" in row["source"] for row in found["kernels"])
    assert any(
        row["module"].startswith("model.layers.*.mlp")
        and row["calls"] == 2
        and "modeling_llama.py" in row["source"]
        for row in found["kernels"]
    )


def test_a_sliding_window_keeps_only_its_part_of_the_cache(tmp_path):
    hf.MistralConfig(**SMALL, num_key_value_heads=2, vocab_size=320, sliding_window=16).save_pretrained(
        tmp_path
    )
    workload = load_pretrained(str(tmp_path), ModelInputs(past=40, dtype="f16"))
    assert workload.cache_bytes == 2 * 2 * 32 * 2 * (15 + 15)


def test_an_encoder(tmp_path):
    hf.BertConfig(**SMALL, vocab_size=320, max_position_embeddings=32).save_pretrained(tmp_path)
    found = profiled(tmp_path, "--tokens", 16)
    assert (found["description"], found["memory"]["cache_bytes"]) == ("BertModel in f32, 1 x 16 tokens", 0)
    assert "--past does not apply to BertModel" in refused(tmp_path, "--past", 4)
    assert "has 32 positions" in refused(tmp_path, "--tokens", 33)


def test_a_vision_model(tmp_path):
    hf.ViTConfig(**SMALL, image_size=32, architectures=["ViTForImageClassification"]).save_pretrained(
        tmp_path
    )
    found = profiled(tmp_path / "config.json", "--dtype", "f16")
    assert found["description"] == "ViTForImageClassification in f16, 1 x 32 x 32 pixels"
    assert found["tokens_per_second"] is None
    assert "--tokens does not apply" in refused(tmp_path, "--tokens", 4)


def test_exported_files(tmp_path):
    model, x = torch.nn.Sequential(torch.nn.Linear(64, 32, bias=False)).eval(), torch.ones(16, 64)
    program = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim("n")},))
    torch.export.save(program, tmp_path / "m.pt2")
    torch.onnx.export(model, (x,), tmp_path / "m.onnx")
    assert "input_dim0" in refused(tmp_path / "m.pt2")
    for found in profiled(tmp_path / "m.pt2", "--size", "input_dim0=16"), profiled(tmp_path / "m.onnx"):
        assert found["memory"]["weights_bytes"] == 64 * 32 * 4
        assert sum(row["flops"] for row in found["kernels"]) == 2 * 16 * 64 * 32
    (tmp_path / "m.pt2").write_text("no archive")
    assert "not an archive" in refused(tmp_path / "m.pt2")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "has no config.json"),
        ("{", "not valid JSON"),
        ("[]", "has no model_type"),
        ('{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}', "never run here"),
        ('{"model_type": "llama", "hidden_size": "wide"}', "cannot build this model"),
        pytest.param("[" * 100_000, "config.json is nested too deeply", id="nested"),
        ('{"model_type": "qwen2", "num_hidden_layers": 1000000000}', "and the limit is 1,024"),
        ('{"model_type": "swin", "depths": [2, 1000000000]}', "depths is 1,000,000,000"),
        ('{"model_type": "clip", "text_config": {"num_labels": 1000000000}}', "the limit is 1,048,576"),
    ],
)
def test_a_bad_folder(tmp_path, config, message):
    if config:
        (tmp_path / "config.json").write_text(config)
    assert message in refused(tmp_path)


def test_absurd_inputs(tmp_path):
    hf.LlamaConfig(**SMALL).save_pretrained(tmp_path)
    assert "--batch is at most 16,777,216" in refused(tmp_path, "--batch", 10**30)
    assert "overflow" in refused(tmp_path, "--batch", 2**24, "--tokens", 2**24)


def test_a_bad_name_and_no_network(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "not a Hugging Face name" in refused("./no/such/folder")
    assert "Hugging Face cannot be reached" in refused("nobody/nothing")
