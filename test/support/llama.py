"""Llama's architecture at any size. This module loads without `transformers`."""


def llama(layers, hidden, heads, kv_heads, mlp, vocabulary):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "vocab_size": vocabulary,
    }
    config = LlamaConfig(**sizes, num_attention_heads=heads, num_key_value_heads=kv_heads, use_cache=False)
    return LlamaForCausalLM(config).eval()
