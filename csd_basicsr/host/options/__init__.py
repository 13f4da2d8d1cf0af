"""Reading and checking option files.

Start at `request.py`, which reads a file with `option_file.py` and checks it with `check.py`. The keys that the check
knows come from `schema.py` and `declarations.py`, and the types of their values from `values.py`.
"""
