"""Reading and checking option files."""
