"""Image and video files, with their metadata. Nothing here imports torch."""
