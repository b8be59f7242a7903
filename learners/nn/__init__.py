"""Layers, optimizers and kernels that several learners share."""
