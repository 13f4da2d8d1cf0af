"""The commands that make runs for comparison.

`grid.py` trains and tests many runs, each in a `basicsr` process of its own. `scoring.py` scores the pictures of any
other method. The `runs` package holds what these runs, like all others, leave on disk.
"""
