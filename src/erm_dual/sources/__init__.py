"""Where the rows live: a matrix in memory, or the Gram matrix of a kernel."""
