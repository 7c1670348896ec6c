"""Triton's host interface, as a thin layer over Ridge's own."""
