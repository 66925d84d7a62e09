"""cuDNN through ctypes: finding and loading a release, its legacy API and its graph API."""
