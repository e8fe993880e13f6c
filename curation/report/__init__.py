"""An audit as words, tables, plots and pictures. Only `evidence` needs the dataset; the rest works from JSON."""
