"""One certificate for every backend: P, D, their gap, KKT residuals, and infeasibility."""
