"""`basicsr prepare`: from downloads and folders to LMDBs."""
