"""In-hand pose reaching, after Chuang et al., arXiv:2610.37652."""
