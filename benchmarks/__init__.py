"""briskit beside its peers: `python -m benchmarks --help`.

`workloads` says what is measured, `tables`, `samples` and `libraries` on what and by whom, `trial` and `startup` how,
and `report` prints it. A new engine adds its sections to `workloads` and any new peer to `libraries`.
"""
