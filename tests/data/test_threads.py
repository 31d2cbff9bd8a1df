import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from samples import design, outcome

import fastml as fm
from fastml.data import threads


def bits(fit):
    return fit.params.tobytes() + fit.se.tobytes()


@pytest.mark.parametrize("case", ["HC3", "cluster", "HAC", "absorb", "logit", "weibull entry"])
def test_the_thread_count_changes_no_bit(rng, case):
    X, ids = design(rng, 200_000, 6), rng.integers([[3000], [50]], size=(2, 200_000))
    linear = {
        "HC3": {"vcov": "HC3"},
        "cluster": {"vcov": fm.Cluster(*ids)},
        "HAC": {"vcov": fm.HAC(3)},
        "absorb": {"absorb": list(ids)},
    }
    estimator, y, options = outcome(rng, "ols" if case in linear else case, X)
    options |= linear.get(case, {})
    assert len({bits(estimator(y, X[:, 1:], threads=count, **options)) for count in (1, 2, 5)}) == 1


def large_fit(_=None):
    rng = np.random.default_rng(0)
    X = design(rng, 200_000)
    return bits(fm.logit(outcome(rng, "logit", X)[1], X, threads=2))


@pytest.mark.once
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
def test_forks_and_concurrent_callers():
    want = large_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_fit).get(120) == want
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(large_fit, range(4))) == {want}


@pytest.fixture
def interruptible():
    """A job that a shell starts in the background inherits a SIGINT that is ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.once
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_stops_a_fit_that_would_take_hours(count):
    want, n = large_fit(), 10**12
    threading.Timer(0.2, signal.raise_signal, (signal.SIGINT,)).start()
    with pytest.raises(KeyboardInterrupt):
        fm.ols(np.broadcast_to(1.0, n), np.broadcast_to(1.0, (n, 20)), threads=count)
    assert large_fit() == want


@pytest.mark.once
def test_the_default_respects_the_environment(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 6)
    for value, want in ("", 6), ("2", 2), ("4,2", 4), ("99", 6), ("0", 6):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert threads.default_threads() == want


@pytest.mark.once
def test_threadpoolctl_limits_the_threads(monkeypatch):
    monkeypatch.setattr(threads, "_available_threads", lambda: 4)

    def used():
        return threads.map_merge(
            lambda _: time.sleep(0.002) or {threading.get_ident()}, 16, set.union, None
        )

    with threadpoolctl.threadpool_limits(1):
        assert used() == {threading.get_ident()}
    assert len(used()) > 1
