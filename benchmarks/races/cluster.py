"""A logit on a local Dask cluster of two worker processes."""

import dask.array as da
from dask.distributed import Client, wait
from dask_glm import algorithms
from dask_glm.families import Logistic

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer


def races():
    X = design(10_000_000, 10)
    y = outcome("logit", X)[0]
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        X, y = client.persist(
            [da.from_array(X, (500_000, -1), name=False), da.from_array(y, 500_000, name=False)]
        )
        wait([X, y])
        # Its L-BFGS passes an argument that SciPy 1.18 removed.
        peers = {
            "dask-glm Newton": lambda: (algorithms.newton(X, y, tol=1e-8, family=Logistic),),
        }
        yield Race(
            "Logit 10,000,000×10 in 20 partitions", lambda: answer(fm.logit(y, X)), peers, 5, 1e-3
        )
