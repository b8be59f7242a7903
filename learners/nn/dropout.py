"""Dropout from uniform numbers, which a CPU draws several times as fast as Bernoulli ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def apply_dropout(values: Tensor, rate: float, training: bool = True) -> Tensor:
    if not (values.is_cpu and training and rate):
        return functional.dropout(values, rate, training)
    return values * torch.rand_like(values).ge_(rate).div_(1 - rate)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return apply_dropout(input, self.p, self.training)
