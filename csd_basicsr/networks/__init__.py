"""The method in plain PyTorch. Start with `csd.py`. Nothing here imports BasicSR."""
