"""Does curation help? Render a dataset of poses, then train one model with and without the flagged rows."""
