"""The sections of `everything.py`. Each is a module whose `rows(bench)` yields the rows of one table."""
