"""Times each path beside its baseline. Run it with `make bench`."""
