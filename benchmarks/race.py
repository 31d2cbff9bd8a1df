"""Race fastml against its peers in one run, check that the answers agree, and print the ratios.

python -m benchmarks.race [group ...] [--only TEXT] [--no-peers] [--write]

Every file in benchmarks/races/ but common.py is a group, whose ``races()`` yields its races.
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from pathlib import Path

from .page import HEADER, markdown_row, write_table

GROUPS = sorted(
    path.stem
    for path in Path(__file__).with_name("races").glob("[!_]*.py")
    if path.stem != "common"
)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--only", default="", help="just the races with this text in their name")
    parser.add_argument("--no-peers", action="store_true", help="time fastml alone")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)!r}")
    if args.write and (args.only or args.no_peers):
        parser.error("--write needs whole tables, so leave out --only and --no-peers")
    return args


def run_group(group, args):
    """Exits with 1 if some answers disagree."""
    from .timing import kernels_in_use, results_of

    warnings.simplefilter("ignore")
    print(f"\n{group}: {kernels_in_use()}\n\n{HEADER}")
    rows, failed = [], False
    for cells, agrees in results_of(group, args.only, not args.no_peers):
        rows.append(markdown_row(cells))
        print(rows[-1], flush=True)
        failed |= not agrees
    if args.write:
        write_table(group, rows)
    sys.exit(int(failed))


def main():
    args = arguments()
    # These hold OpenBLAS to an older instruction set, and it reads them when NumPy is imported.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    failed = False
    # Each group has its own process, since peers leave settings behind: Dask sets OMP_NUM_THREADS.
    for group in args.groups or GROUPS:
        process = multiprocessing.get_context("spawn").Process(target=run_group, args=(group, args))
        process.start()
        process.join()
        failed |= process.exitcode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
