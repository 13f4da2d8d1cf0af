"""What a run leaves in its folder: history, scores and records. Nothing here imports torch.

A run is one `basicsr train`, in experiments/NAME, or one `basicsr test` or `basicsr score`, in results/NAME.
"""
