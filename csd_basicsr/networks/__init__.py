"""The method in plain PyTorch, and its checkpoints. Nothing here imports BasicSR."""
