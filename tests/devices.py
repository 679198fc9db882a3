"""`@WITH_DEBUG` runs a test that takes `device` on the debug device too."""

import pytest

WITH_DEBUG = pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("vulkan", marks=pytest.mark.vulkan),
        "debug",
    ],
    indirect=True,
)
