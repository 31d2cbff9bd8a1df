"""Fits to Parquet files larger than the memory that they use, beside just reading the columns.

python -m benchmarks.parquet FOLDER [--rows N ...]

It writes the files into FOLDER, 8 bytes a value, unless they are there already.
"""

import argparse
import multiprocessing
import re
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import fastml as fm

from .suites.data import design, frame, outcome

FILE_ROWS = 5_000_000
TERMS = [f"x{j}" for j in range(1, 11)]


def write(folder, rows):
    paths = [folder / f"{i:03}.parquet" for i in range(rows // FILE_ROWS)]
    for seed, path in enumerate(paths):
        if not path.exists():
            X = design(FILE_ROWS, 1 + len(TERMS), "F", 2 * seed)
            y, binary = (outcome(family, X, 2 * seed + 1)[0] for family in ("ols", "logit"))
            pq.write_table(pa.table(frame(X, y=y, binary=binary)[0]), path)
    return list(map(str, paths))


def read(data):
    """With buffered reads, which are quicker than Arrow's defaults on a local disk."""
    buffered = ds.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
    options = {"batch_size": 2**18, "batch_readahead": 1, "fragment_readahead": 1}
    for _ in data.to_batches(columns=["y", *TERMS], fragment_scan_options=buffered, **options):
        pass
    return 1


def read_with_defaults(data):
    for _ in data.to_batches(columns=["y", *TERMS]):
        pass
    return 1


def ols(data):
    fm.ols("y ~ " + " + ".join(TERMS), data, vcov="HC1", progress=False)
    return 2


def logit(data):
    return fm.logit("binary ~ " + " + ".join(TERMS), data, progress=False).iterations + 2


def measure(job, paths):
    """The passes, the seconds and the process's peak resident megabytes."""
    fm.ols("y ~ x1", next(pq.ParquetFile(paths[0]).iter_batches(99)).to_pandas())  # the imports
    start = time.perf_counter()
    passes = job(ds.dataset(paths))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return passes, time.perf_counter() - start, int(peak) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**7, 10**8])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Job | Rows | Passes | Time | A pass over a read | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for rows in args.rows:
        paths, reading = write(args.folder, rows), None
        for job in read, read_with_defaults, ols, logit:
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                runs = [pool.apply(measure, (job, paths)) for _ in range(3)]
            passes, seconds, _ = min(runs)
            reading = reading or seconds
            print(
                f"| {job.__name__} | {rows:,} | {passes} | {seconds:.2f} s "
                f"| {seconds / passes / reading:.2f} | {max(run[2] for run in runs):,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
