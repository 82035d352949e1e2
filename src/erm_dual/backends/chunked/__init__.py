"""Newton's method on rows that are in Dask arrays."""
