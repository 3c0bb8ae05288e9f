"""The limit on BLAS threads."""

import numpy  # noqa: F401  (it loads the library)
from threadpoolctl import threadpool_info, threadpool_limits

from unmix.numerics.blas import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_holder_leaves_in_any_order():
    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == before
