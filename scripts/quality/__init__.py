"""Measures of an enhancer's picture quality on real photos. `score_weights.py` is their command.

`measures.py` holds the measures, `public_sets.py` reads the data, and `scoring.py` says which measure gets which data.
docs/quality.md explains each figure.
"""
