"""The host's time for whole models, beside `torch.export` and eager. It needs the extra `peers`."""

import resource
import time
from importlib.util import find_spec

from llama import llama
from xdsl_ascend import api


def timed(action):
    """Processor time, which other work on the host disturbs the least."""
    start = time.process_time()
    return action(), time.process_time() - start


def estimate_llama_8b(torch):
    with torch.device("meta"):
        model = llama(32, 4096, 32, 8, 14336, 128256).bfloat16()
        ids = torch.zeros(1, 2048, dtype=torch.long)
    torch.export.export(model, (ids,))
    _, export = timed(lambda: torch.export.export(model, (ids,)))
    module, importing = timed(lambda: api.from_torch(model, (ids,)))
    program, compiling = timed(lambda: api.compile(module))
    _, estimating = timed(program.estimate)
    print(f"Llama-3-8B, 2,048 tokens: torch.export takes {export:.1f} s")
    for name, seconds in (("from_torch", importing), ("compile", compiling), ("estimate", estimating)):
        print(f"  {name:10} {seconds:5.1f} s {seconds / export:5.1f}x")


def run_smollm(torch):
    model, ids = llama(30, 576, 9, 3, 1536, 49152), torch.randint(49152, (1, 128))
    eager = min(timed(lambda: model(ids))[1] for _ in range(3))
    module = api.from_torch(model.bfloat16(), (ids,))
    program, compiling = timed(lambda: api.compile(module))
    first, later = (timed(lambda: program.run(ids.numpy()))[1] for _ in range(2))
    print(f"SmolLM2-135M's sizes, 128 tokens in bf16: eager takes {eager:.2f} s in f32")
    for name, seconds in (("compile", compiling), ("first run", first), ("later run", later)):
        print(f"  {name:10} {seconds:5.1f} s {seconds / eager:5.1f}x")
    weights, peak = sum(each.nbytes for each in model.parameters()), resource.getrusage(resource.RUSAGE_SELF)
    print(f"  the process peaks at {peak.ru_maxrss >> 10:,} MiB, with {weights >> 20} MiB of weights")


def main():
    if not (find_spec("torch") and find_spec("transformers")):
        print("This needs torch and transformers, which `make test-peers` installs.")
        return
    import torch

    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    run_smollm(torch)
    estimate_llama_8b(torch)


if __name__ == "__main__":
    main()
