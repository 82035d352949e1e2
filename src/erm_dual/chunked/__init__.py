"""Problems whose rows are in Dask arrays. P and D are sums over rows, so both split by blocks.

No task keeps any state. A block's multipliers are a function of its rows and of a few points that
the driver sends, so a lost worker costs one task's work, and memory does not grow with the rows.
"""
