"""Start this machine's GPUs while an embedded Ray boots, which takes longer than CUDA and cuDNN do.

Each GPU gets a server that runs what its actor would, and the actor that Ray gives that GPU relays to it.
"""
