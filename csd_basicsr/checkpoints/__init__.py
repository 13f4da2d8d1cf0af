"""Reading checkpoints: ours, the authors' and other people's. None of them can run code."""
