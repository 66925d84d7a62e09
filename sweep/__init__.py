"""Find the convolutions that a cuDNN release made wrong, slow or unsupported."""
