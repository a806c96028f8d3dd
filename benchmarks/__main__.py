import argparse
import os
import sys


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure briskit beside its installed peers and print Markdown. "
        "The real tables are read from the folder that BRISKIT_DATA names.",
    )
    parser.add_argument(
        "filters",
        nargs="*",
        metavar="FILTER",
        help="a section, table or peer, or a part of its name. Words of one kind add up, and kinds narrow each other. "
        "'briskit' runs it without peers",
    )
    parser.add_argument("--list", action="store_true", help="print the chosen workloads without running them")
    parser.add_argument("--scale", type=float, default=1, help="shrink rows, trees and repeats, to try the harness")
    options = parser.parse_intermixed_args()
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")

    # These pin OpenBLAS to kernels for an older CPU, which slows the peers. They are read when NumPy is imported.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    from benchmarks.runner import choose, run

    try:
        sections = choose(options.filters)
    except LookupError as error:
        parser.error(str(error))
    if not options.list:
        return 0 if run(sections, options.scale) else 1
    for section in sections:
        for workload in section.workloads:
            print(f"{section.name}: {workload.label} against {', '.join(workload.peers) or 'no peer'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
