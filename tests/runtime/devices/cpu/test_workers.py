import threading

import numpy as np
import pytest

from workbench.runtime.devices.cpu.workers import for_each, product, shares, using_threads


def test_items_are_worked_on_at_once_by_as_many_threads_as_allowed():
    meeting, done = threading.Barrier(3, timeout=60), []

    def work(item):
        meeting.wait()
        done.append((item, threading.get_ident()))

    with using_threads(3):
        for_each(range(6), work)
    items, threads = zip(*done, strict=True)
    assert (sorted(items), len(set(threads))) == ([0, 1, 2, 3, 4, 5], 3)


@pytest.mark.parametrize(
    ("length", "longest", "sizes"), [(12, 4, [3, 3, 3, 3]), (12, 6, [6, 6]), (12, 20, [12]), (3, 1, [1, 1, 1])]
)
def test_two_threads_get_as_many_blocks_each(length, longest, sizes):
    with using_threads(2):
        assert [share.stop - share.start for share in shares(length, longest)] == sizes


def test_a_helpers_failure_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def work(item):
        meeting.wait()
        if threading.get_ident() != caller:
            raise MemoryError

    with using_threads(2), pytest.raises(MemoryError):
        for_each(range(2), work)


@pytest.mark.parametrize(("a", "b"), [((701, 200), (200, 130)), ((3, 900), (900, 2001)), ((7, 99, 150), (7, 150, 160))])
def test_a_shared_product(a, b):
    random = np.random.default_rng(0)
    left, right = (random.integers(-9, 9, shape).astype(np.float32) for shape in (a, b))
    with using_threads(3):
        np.testing.assert_array_equal(product(left, right), left @ right)
