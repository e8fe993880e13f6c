"""Where a dataset's files are, and which split each belongs to."""
