"""Time every kind of call at many shapes, to find those that lag behind their neighbours.

python -m benchmarks.sweep [ROWSxCOLUMNS ...] [--only PATTERN] [--memory]
"""

import argparse
import re
import warnings

from .suites.jobs import JOBS
from .suites.measures import best_time, extra_bytes, show

SHAPES = "100x5 10000x5 1000000x2 1000000x5 1000000x20 100000x100 20000x500"


def cell(name, shape, memory):
    n, k = map(int, shape.split("x"))
    # A batch's problems have 100 rows, and White's test has a column for each pair.
    if k > 20 and name.startswith(("many", "by", "ols white")):
        return ""
    call = JOBS[name](n, k)
    call()
    return f"{extra_bytes(call) / 1e6:.1f} MB" if memory else show(best_time(call, 0.1)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES.split())
    parser.add_argument("--only", default="", help="just the jobs that match this pattern")
    parser.add_argument("--memory", action="store_true", help="the peak beyond the inputs")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'':28}" + "".join(f"{shape:>12}" for shape in args.shapes))
    for name in filter(re.compile(args.only).search, JOBS):
        cells = (cell(name, shape, args.memory) for shape in args.shapes)
        print(f"{name:28}" + "".join(f"{each:>12}" for each in cells), flush=True)


if __name__ == "__main__":
    main()
