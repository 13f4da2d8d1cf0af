"""Images in folders, zip files and LMDBs, their pairing, and atomic writes. Nothing here imports torch."""
