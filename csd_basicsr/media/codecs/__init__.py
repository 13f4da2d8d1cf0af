"""One module for each family of image formats. `media/formats.py` lists them, and says what each provides."""
