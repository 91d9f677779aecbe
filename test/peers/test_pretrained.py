"""Published models with their real weights, wholly on the device. They are downloaded from Hugging Face."""

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator
from transformers import AutoModelForCausalLM, AutoTokenizer
from xdsl_ascend import api
from xdsl_ascend.dialects.ascend import ConstantOp
from xdsl_ascend.interop.torch.tensors import to_array


def test_smollm_predicts_what_eager_does():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    tokenizer = AutoTokenizer.from_pretrained(name)
    ids = tokenizer("The capital of France is", return_tensors="pt").input_ids
    module = api.from_torch(model, (ids,), kwargs={"use_cache": False})
    held = {op.values.ctypes.data for op in module.walk() if isinstance(op, ConstantOp)}
    assert all(weight.data_ptr() in held for weight in model.parameters() if weight.dim() == 2)

    run = api.compile(module).run(ids.numpy())
    assert run.report.aicpu_tasks == 0
    with torch.no_grad():
        eager = to_array(model(ids).logits.float())
        exact = to_array(model.float()(ids).logits)
    logits = run.outputs[0].astype(np.float32)
    assert np.abs(logits - exact).max() <= 2 * np.abs(eager - exact).max()
    assert tokenizer.decode(logits[0, -1].argmax()) == " Paris"


def test_minilm_embeds_as_onnx_reference_does():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.array([[101, 7592, 2088, 999, 102, 0]])  # "hello world!", and one token of padding
    inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}
    program = api.compile(path)
    run = program.run(*(inputs[name] for name in program.signature.names))
    assert run.report.aicpu_tasks == 0
    (expected,) = ReferenceEvaluator(onnx.load(path)).run(None, inputs)
    np.testing.assert_allclose(run.outputs[0], expected, rtol=0, atol=2e-5, strict=True)
