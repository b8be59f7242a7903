"""Torch-RecHub's and DeepCTR-Torch's DIEN behind one interface, fed ready-made batches.

    uv pip install --no-deps torch-rechub==0.9.0 deepctr-torch==0.3.0

Their own data loaders are left out of the timing, which favours them.
"""

import sys
from types import ModuleType

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

WIDTH, HEAD, FIELDS = 18, (200, 80), ("item", "category")
MAX_LENGTH = 50


class Peer:
    """Items and categories are numbered from 1; 0 pads histories on the right."""

    def __init__(self, categories, device):
        self.categories = categories
        self.device = device
        self.sizes = {"item": len(categories), "category": categories.max() + 1}
        self.model = self.build_model().to(device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.001)

    def build_batch(self, histories, items, rng):
        negatives = rng.integers(1, len(self.categories), histories.shape) * (histories > 0)
        columns = {"": items, "hist_": histories, "neg_hist_": negatives}
        named = {f"{prefix}item": values for prefix, values in columns.items()}
        named |= {f"{prefix}category": self.categories[v] for prefix, v in columns.items()}
        named |= {"hour": np.zeros(len(items), int), "length": (histories > 0).sum(1)}
        return {name: torch.from_numpy(values).to(self.device) for name, values in named.items()}

    def take_step(self, batch, labels):
        self.model.train()
        scores, extra = self.run_model(batch)
        self.optimizer.zero_grad()
        (functional.binary_cross_entropy(scores, labels) + extra).backward()
        self.optimizer.step()

    @torch.no_grad()
    def score_batch(self, batch):
        self.model.eval()
        return self.run_model(batch)[0].numpy()


class TorchRecHub(Peer):
    def build_model(self):
        from torch_rechub.basic.features import SequenceFeature, SparseFeature
        from torch_rechub.models.ranking import DIEN

        def build_sequence_features(prefix):
            return [
                SequenceFeature(
                    prefix + f, self.sizes[f], WIDTH, "concat", shared_with=f, padding_idx=0
                )
                for f in FIELDS
            ]

        targets = [SparseFeature(f, self.sizes[f], WIDTH, padding_idx=0) for f in FIELDS]
        context = [SparseFeature("hour", 25, 8)]
        return DIEN(
            context,
            build_sequence_features("hist_"),
            build_sequence_features("neg_hist_"),
            targets,
            {"dims": HEAD},
            1.0,
        )

    def run_model(self, batch):
        return self.model(batch)


class DeepCTRTorch(Peer):
    def build_model(self):
        # Its import would ask the network for a newer version.
        sys.modules["deepctr_torch.utils"] = stub = ModuleType("deepctr_torch.utils")
        stub.check_version = lambda version: None
        from deepctr_torch.models import DIEN

        return DIEN(
            self.build_columns(50),
            list(FIELDS),
            "AUGRU",
            True,
            dnn_hidden_units=HEAD,
            dnn_activation="relu",
        )

    def build_columns(self, length):
        from deepctr_torch.inputs import SparseFeat, VarLenSparseFeat

        def build_feature(prefix, name):
            return SparseFeat(prefix + name, int(self.sizes[name]), WIDTH, embedding_name=name)

        histories = [
            build_feature(prefix, name) for prefix in ("hist_", "neg_hist_") for name in FIELDS
        ]
        singles = [*(build_feature("", name) for name in FIELDS), SparseFeat("hour", 25, 8)]
        return singles + [VarLenSparseFeat(f, length, length_name="length") for f in histories]

    def run_model(self, batch):
        from deepctr_torch.inputs import build_input_features

        self.model.feature_index = build_input_features(
            self.build_columns(batch["hist_item"].shape[1])
        )
        inputs = torch.column_stack([batch[name] for name in self.model.feature_index]).float()
        scores = self.model(inputs)[:, 0]
        return scores, (self.model.get_regularization_loss() + self.model.aux_loss).sum()


PEERS = {"Torch-RecHub": TorchRecHub, "DeepCTR-Torch": DeepCTRTorch}


def create_peer(name, log, device="cpu"):
    torch.manual_seed(0)
    return PEERS[name](np.append(0, pd.factorize(log.items.table["category"])[0] + 1), device)


def pad_histories(log, cases):
    indices = np.maximum(cases.begin, cases.end - MAX_LENGTH)[:, None] + np.arange(MAX_LENGTH)
    items = log.interest_log.events.item[indices.clip(max=len(log.interest_log.events) - 1)] + 1
    return items * (indices < cases.end[:, None])


def iterate_peer_batches(peer, log, size, is_trimmed, rng):
    """Yield walklore's samples: each event with a history, and a uniform negative for it.

    Trimmed batches hold histories of one length, without padding.
    """
    events = np.flatnonzero(log.is_target)
    cases = log.get_cases_before(events)
    events = events[cases.end > cases.begin]
    histories = np.tile(pad_histories(log, log.get_cases_before(events)), (2, 1))
    items = np.append(log.events.item[events], rng.integers(len(log.items), size=len(events))) + 1
    labels = np.arange(len(items)) < len(events)
    order = rng.permutation(len(items))
    if is_trimmed:
        order = order[np.argsort((histories[order] > 0).sum(1), kind="stable")]
    parts = np.array_split(order, len(order) // size)
    for rows in (parts[n] for n in rng.permutation(len(parts))):
        width = max(2, (histories[rows] > 0).sum(1).max()) if is_trimmed else MAX_LENGTH
        yield (
            peer.build_batch(histories[rows, :width], items[rows], rng),
            torch.tensor(labels[rows], device=peer.device).float(),
        )
