"""Building blocks for compiled code: the decorators, row access, elementary functions.

A kernel may inline code from its own folder and from this one, and from nowhere else: those are
the files whose changes invalidate its disk cache.
"""
