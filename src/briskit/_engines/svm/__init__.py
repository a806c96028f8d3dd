"""Support vector machines: the dual problem, its solver, and the sums of kernel values that predict."""
