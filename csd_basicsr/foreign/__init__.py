"""Networks that are not ours, and the chains that join them with ours."""
