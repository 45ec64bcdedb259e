"""Each recipe in PyTorch, for any device and for torch.compile. They need no package but torch."""
