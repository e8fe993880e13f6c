"""Write a dataset again without some of its rows."""
