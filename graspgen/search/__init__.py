"""The compiled search. It sees plain arrays only, and one source serves the CPU and CUDA."""
