"""Inside a class, `__x` means `_Class__x`, in a kernel as in Python."""

import numpy as np
import pytest

import pumice as pm

__gain, _Mixer__gain, _Inner__gain, __both__ = 1, 2, 3, 4


def takes(__x=5, _Mixer__x=6):
    return 10 * __x + _Mixer__x


class _Mixer:
    def __init__(self):
        self.__level = 7
        setattr(self, "__level", 8)

    def a_global(self):
        return __gain + 10 * __both__

    def an_attribute(self):
        return self.__level + self.__hidden()

    def a_local(self):
        __total, _Mixer__total = 1, 2
        return __total + sum(__k * __gain for __k in (1, 2))

    def a_parameter(self):
        return self.__hidden(_Mixer__by=3)

    def a_nested_function(self):
        def __twice(x):
            return x * __gain

        return _Mixer__twice(4) + (lambda: __gain)()  # noqa: F821

    def a_keyword(self):
        return takes(__x=1)

    def an_inner_class(self):
        return inner.gain()

    def __hidden(self, *, __by=2):
        return 100 * __by

    class Inner:
        def gain(self):
            return __gain


inner = _Mixer.Inner()


@pytest.mark.parametrize("name", [name for name in vars(_Mixer) if name.startswith("a")])
def test_a_private_name_is_mangled(device, name):
    method = getattr(_Mixer(), name)

    @pm.kernel
    def kernel(out):
        out[0] = method()

    kernel.over(1)(out := np.zeros(1))
    assert out[0] == method()


def test_a_kernel_in_a_class_has_private_parameters(device):
    class Mixer:
        @staticmethod
        @pm.kernel
        def __fill(__out, __by):
            __out[0] = __by * __gain

    Mixer._Mixer__fill.over(1)(out := np.zeros(1), 5)
    assert out[0] == 10
