"""A kernel as a torch operator."""

import pytest


@pytest.mark.needs("memory that DLPack can share")
@pytest.mark.filterwarnings("ignore")  # torch's compiler warns of its own deprecations
def test_the_operator_and_its_backward_match_torch_when_compiled(device, load_example, capsys):
    pytest.importorskip("torch")
    load_example("torch_op")["main"]()
    assert f"on {device}" in capsys.readouterr().out
