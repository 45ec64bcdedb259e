"""The Python side of pretrained models and of Weights & Biases.

The programs hold this package as text and start it with `start.py`, so it need not be installed.
"""
