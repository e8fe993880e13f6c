"""Layouts: the ways in which a table holds poses. Each gives one column of cells for each name."""
