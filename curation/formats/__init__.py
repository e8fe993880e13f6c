"""File formats. Each reader turns one file into batches of rows, and knows nothing of hands."""
