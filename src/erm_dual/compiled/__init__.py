"""Building blocks for compiled code: the decorators, row access, elementary functions, threads.

A kernel may inline code from its own file and from this folder, and from nowhere else: those are
the files whose changes invalidate its disk cache.
"""
