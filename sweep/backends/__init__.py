"""What runs a convolution: a small protocol, cuDNN, and NumPy."""
