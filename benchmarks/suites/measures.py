"""The time and the memory of a call."""

import time
import tracemalloc


def best_time(function, budget=0.5):
    """The least time of as many calls as fit the budget, and the answer."""
    times, start = [], time.perf_counter()
    while not times or time.perf_counter() - start < budget:
        before = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - before)
    return min(times), result


def extra_bytes(function):
    """The peak of what a call allocates. Kernels take their memory from NumPy, which is traced."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def show(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:,.{seconds < 0.1:d}f} ms"
