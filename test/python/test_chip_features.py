"""Where the sources disagree, a key of the chip description takes the other side."""

import numpy as np
import pytest
from hand_kernels import run
from xdsl_ascend import api

X = np.arange(16, dtype=np.float32)
LOAD = "%a = tiling.alloc ub 64\ntiling.copy %x to %a length 64\n"
STORE = "tiling.copy %a to %y length 64\n"
SET, WAIT = "tiling.set_flag mte2 -> mte3\n", "tiling.wait_flag mte2 -> mte3\n"
NEG = "tiling.vector neg f32 %a to %a count 16\n"
ALL = "tiling.barrier all\n"


@pytest.mark.parametrize(
    ("key", "body", "kind", "expected"),
    [
        ("counts_flags", LOAD + 2 * SET + 2 * WAIT + STORE, "flag", X),
        ("orders_vector_pipe", LOAD + ALL + 2 * NEG + ALL + STORE, "race", X),
        (
            "vector_operands_element_aligned",
            LOAD + ALL + "tiling.vector neg f32 %a[4] to %a[4] count 15\n" + ALL + STORE,
            "misaligned",
            0 - X,
        ),
    ],
    ids=["flags", "barriers", "alignment"],
)
def test_a_key_turns_a_fault_into_a_result(tmp_path, key, body, kind, expected):
    with pytest.raises(api.DeviceFault) as caught:
        run(body, X, soc="310P3", sync=False)
    assert caught.value.kind == kind
    (tmp_path / "chip.toml").write_text(f'extends = "310P3"\n{key} = true')
    assert run(body, X, soc=str(tmp_path / "chip.toml"), sync=False).tobytes() == expected.tobytes()
