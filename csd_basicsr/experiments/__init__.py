"""Many runs from one command, each trained and tested by a `basicsr` process of its own."""
