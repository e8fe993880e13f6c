"""One thin module per command. `python -m pipelines` lists them."""
