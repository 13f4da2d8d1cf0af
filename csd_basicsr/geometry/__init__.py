"""The one home of padding, thumbnails and borders.

A module that ends in `_torch` has the tensor form of its namesake. The others load no torch, so that `basicsr enhance`
can start without it.
"""
