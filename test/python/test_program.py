"""A `Program` in sweeps: pickled, shared by threads, and the same every time."""

import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from programs import ENVIRONMENT, JOIN, KERNEL, ROOT
from xdsl_ascend import api
from xdsl_ascend.api.source import parse, print_module


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal((rows, width), np.float32) for width in (3, 2)]


def joined(x, y):
    return np.hstack([x, np.maximum(y, 0)])


def test_a_pickle_keeps_the_options_and_the_places():
    program = api.compile(JOIN, soc="310P3", sizes={"n": 900}, cores=3, optimize=False, ub_reserve=64)
    program.run(*inputs(900))
    copy = pickle.loads(pickle.dumps(program))
    assert (copy.ir, copy.estimate(), copy.timeline()) == (program.ir, program.estimate(), program.timeline())


def test_a_process_pool_takes_programs_and_gives_results_and_errors():
    racing = api.compile(KERNEL.replace("tiling.barrier all", ""))
    with ProcessPoolExecutor(1) as pool:
        result = pool.submit(api.compile(JOIN).run, *inputs(7)).result()
        fault = pool.submit(racing.run, np.zeros(256, np.float32)).exception()
    assert np.array_equal(result.outputs[0], joined(*inputs(7)))
    assert (type(fault), fault.kind) == (api.DeviceFault, "race")
    assert str(fault).startswith("<text>:9:7: error: race")


def test_threads_share_one_program():
    program, jobs = api.compile(JOIN), [inputs(5000 + seed % 3, seed) for seed in range(36)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            results = list(pool.map(lambda arrays: program.run(*arrays), jobs))
    finally:
        sys.setswitchinterval(interval)
    for arrays, result in zip(jobs, results, strict=True):
        assert np.array_equal(result.outputs[0], joined(*arrays))
    assert len({result.report for result in results}) == 3


def test_progress_rises_to_one():
    shares = []
    api.compile(JOIN, cores=4).run(*inputs(5000), progress=shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]


def test_a_callers_module_is_left_alone():
    module = parse(JOIN)
    before = print_module(module)
    api.compile(module, soc="910A", sizes={"n": 3})
    api.evaluate(module, *inputs(3))
    assert print_module(module) == before


def test_the_ir_needs_every_size():
    with pytest.raises(api.CompileError, match="no value for the size n"):
        _ = api.compile(JOIN).ir


PRINT_IR = """
from graphs import random_graph
from xdsl_ascend import api
for seed in range(6):
    program = api.compile(random_graph(seed).text, soc=["910B2", "950PR_9589", "310P3"][seed % 3])
    print(program.ir, program.remarks, program.estimate())
"""


def test_the_same_input_gives_the_same_ir_in_any_process():
    words, folder = [sys.executable, "-c", PRINT_IR], ROOT / "test" / "support"
    first, second = (
        subprocess.check_output(words, cwd=folder, env=ENVIRONMENT | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first.count(b"tiling.launch") >= 5
    assert first == second


def test_xdsl_opt_loads_only_the_entry_point_for_other_dialects():
    done = subprocess.run(
        ["xdsl-opt", "-p", "canonicalize"],
        input="%c = arith.constant 1 : i32",
        env=ENVIRONMENT | {"PYTHONVERBOSE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")}
    ours = {name for name in imported if name.startswith(("xdsl_ascend.", "ml_dtypes", "safetensors"))}
    assert ours == {"xdsl_ascend.plugin", "xdsl_ascend.plugin.universe"}


@pytest.mark.parametrize(
    ("options", "message"), [({"function": 0}, "no function '0'"), ({"sizes": {0: 8}}, "no size '0'")]
)
def test_a_position_in_place_of_a_name_is_refused(options, message):
    with pytest.raises(api.CompileError, match=message):
        api.compile(JOIN, **options)
