"""Runs the Triton that `torch.compile` generates for CPU tensors, in blocks that suit a CPU."""
