"""Machine code loads wherever the system has room, and all its memory is given back."""

import platform

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs Linux with glibc")


def test_code_loads_when_the_free_pages_are_gigabytes_apart(script):
    """Linux maps the highest gap that fits. Only one page is left free above 3 GiB."""
    text = """
        import ctypes, mmap

        @pm.kernel
        def scale(out, a, offset: pm.Const[int]):
            i = pm.global_id()
            out[i] = np.tan(a[i]) * 1.25 + offset

        def address(mapping):
            return ctypes.addressof(ctypes.c_char.from_buffer(mapping))

        scale.over(64)(np.zeros(64), np.zeros(64), 0)
        wall, pages = mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE), []
        for offset, n in (1, 64), (0, 1 << 20):  # A new kernel, and then the workers' code.
            out, a = np.zeros(n), np.ones(n)
            while not pages or address(pages[-1]) > address(wall):
                pages.append(mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE))
            pages.pop(0).close()
            scale.over(n)(out, a, offset)
            assert np.allclose(out, np.tan(1) * 1.25 + offset)
        assert workers()
        """
    script(text, PUMICE_NUM_THREADS="2")


def test_compiling_and_loading_leave_next_to_nothing_on_the_heap(script):
    script("""
        import ctypes, gc
        from pumice.codegen.cpu import llvm
        from pumice.codegen.listing import Listing
        from pumice.language import processors

        class Heap(ctypes.Structure):
            _fields_ = [("fields", ctypes.c_int * 10)]  # The eighth has the bytes in use.

        measure = ctypes.CFUNCTYPE(Heap)(("mallinfo", ctypes.CDLL(None)))

        def bytes_left_by_each(action, count):
            used = []
            for _ in range(2):
                for _ in range(count):
                    action()
                gc.collect()
                used.append(measure().fields[7])
            return (used[1] - used[0]) / count

        artifact = fill.compile(np.zeros(8), 1, target="cpu")
        listing = Listing(artifact.symbol, False)
        listing.add_text(artifact.source)
        assert bytes_left_by_each(lambda: llvm.build(processors.host(), listing, False), 16) < 8000
        assert bytes_left_by_each(lambda: pm.device("cpu").driver.load(artifact), 128) < 1000
        """)
