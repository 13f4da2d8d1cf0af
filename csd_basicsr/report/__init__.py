"""`basicsr report`: from the folders of runs to one web page."""
