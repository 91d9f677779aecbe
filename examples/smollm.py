"""Generates text with a language model whose layout and elementwise ops run on the modelled device."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from xdsl_ascend import api

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"

tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)
prompt = tokenizer("The capital of France is", return_tensors="pt")


def generate():
    done = model.generate(**prompt, max_new_tokens=4, output_logits=True, return_dict_in_generate=True)
    caches = [tensor for layer in done.past_key_values.layers for tensor in (layer.keys, layer.values)]
    return tokenizer.decode(done.sequences[0]), [*done.logits, *caches]


_, expected = generate()
model.forward = torch.compile(model.forward, backend="xdsl_ascend")
text, actual = generate()
print(text)
print("logits and caches equal eager's:", all(map(torch.equal, actual, expected)))
print(api.torch_reports())
