"""What a run leaves in its folder: history, scores and records. Nothing here imports torch."""
