"""Enhancing arrays, photos and video, and export. Nothing here imports BasicSR."""
