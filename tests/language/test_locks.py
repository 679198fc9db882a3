import random
import signal
import sys

import pytest

from pumice.language.python.locks import Lock


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer that signals")
def test_no_interrupt_leaves_a_lock_held():
    """On Python 3.14, a third of them would leave a `threading.Lock` held."""

    def use():
        with lock:
            assert lock.if_free(pytest.fail) is None
        assert lock.if_free(lock.inner.locked)

    lock, rng = Lock(), random.Random(0)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.00005, 0.0002))
                while True:
                    use()
            except KeyboardInterrupt:
                assert not lock.inner.locked()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
