"""Time and peak memory from 100 to 10,000,000 rows."""

from .jobs import FAMILIES, JOBS
from .measures import extra_bytes


class _Suite:
    param_names = ["job", "rows"]
    columns = 20
    timeout = 300

    def setup(self, job, rows):
        self.call = JOBS[job](rows, self.columns)
        self.call()  # the first call imports modules

    def time_call(self, job, rows):
        self.call()

    def peakmem_call(self, job, rows):
        self.call()

    def track_extra_memory(self, job, rows):
        return 100 * extra_bytes(self.call) / (8 * rows * self.columns)

    track_extra_memory.unit = "% of X"


SIZES = [10**power for power in range(2, 8)]


class LeastSquares(_Suite):
    kinds = ["HC0", "HC1", "HC2", "HC3", "cluster", "HAC", "fortran", "absorb-two"]
    params = [["ols", *(f"ols {kind}" for kind in kinds), "iv HC1"], SIZES]


class Likelihoods(_Suite):
    params = [[*FAMILIES, "logit cluster"], SIZES]


class Frames(_Suite):
    params = [["ols pandas", "ols polars", "ols polars group", "logit polars", "ols lazy"], SIZES]


class Batches(_Suite):
    columns = 5
    params = [[job for job in JOBS if job.startswith(("many", "by", "ols wild"))], SIZES[2:]]
