"""The checks of scripts/gpu-check: the tests on a GPU, and each full-size recipe beside PyTorch."""
