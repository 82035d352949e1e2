"""The solvers. Each offers candidate points through one small protocol, and judges none."""
