"""Makes the option files part of the installed package, for `basicsr options`."""
