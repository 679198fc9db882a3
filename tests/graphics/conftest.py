import pytest

import pumice as pm


@pytest.fixture(autouse=True, params=[pytest.param("vulkan", marks=pytest.mark.vulkan)])
def device(request):
    with pm.device(request.param) as chosen:
        yield chosen
        chosen.synchronize()
