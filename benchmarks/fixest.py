"""R's fixest as a peer, in a process that stays open and holds the data."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fastml.data.threads import default_threads


class Fixest:
    def __init__(self, process):
        self.process = process

    def _ask(self, *fields):
        print(*fields, sep="\t", file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply:
            raise RuntimeError("R stopped; its message is above.")
        return reply

    def load(self, data):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "columns"
            data.to_numpy(float).T.tofile(path)
            self._ask("load", path, len(data), " ".join(data.columns))

    def fit(self, model, formula, cluster):
        """The coefficients and their clustered errors."""
        return tuple(
            np.array(self._ask("fit", model, formula, cluster).split(), float).reshape(2, -1)
        )


@contextmanager
def fixest_session():
    """A Fixest, or None where Rscript or the package is missing."""
    if not shutil.which("Rscript"):
        yield None
        return
    command = ["Rscript", Path(__file__).with_suffix(".R"), str(default_threads())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as r:
        yield Fixest(r) if r.stdout.readline() else None
