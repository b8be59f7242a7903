"""Train StructRL: vectors from transition graphs, then heads that rank categories."""

from collections.abc import Iterator

import numpy as np
from torch import nn

from learners.arrays import State, Tables
from learners.checkpoint import Checkpoint
from learners.interfaces import Epoch, Model
from learners.key_index import KeyIndex
from learners.serialization import dump_module, load_module
from learners.structrl.config import StructrlConfig
from learners.structrl.data import VisitLog
from learners.structrl.head_training import HeadDataset, fit_activity_head, fit_heads
from learners.structrl.heads import Heads
from learners.structrl.neighbours import Neighbours
from learners.structrl.network import Autoencoder, create_activity_head
from learners.structrl.predictor import StructrlPredictor
from learners.structrl.user_encoder import UserEncoder


class StructrlModel(Model[StructrlConfig, VisitLog]):
    head: nn.Module
    neighbours: Neighbours | None = None

    def fit_epochs(self, data: VisitLog, checkpoint: Checkpoint) -> Iterator[Epoch]:
        rng = np.random.default_rng(self.seed)
        self.categories = KeyIndex(data.categories.keys[np.unique(data.events.category)])
        visits = data.reindex_categories(self.categories)
        self.encoder = UserEncoder.from_visits(visits, self.config, self.device)
        yield from self.encoder.fit_epochs(visits, self.config, rng, checkpoint)
        self.head = self._create_head()
        if isinstance(self.head, Heads):
            self.neighbours = Neighbours.from_visits(visits, rng)
            dataset = HeadDataset.from_visits(visits, self.encoder, self.neighbours, rng)
            losses = fit_heads(self.head, dataset, self.config, rng, checkpoint)
        else:
            moments = visits.get_moments_after(visits.list_active_users())
            z = self.encoder.encode_moments(visits, moments)
            losses = fit_activity_head(
                self.head, z, visits, moments, self.config.epochs, rng, checkpoint
            )
        yield from map(Epoch, losses)

    def get_state(self) -> State:
        return {
            "categories": self.categories.keys,
            "cells": self.encoder.cells,
            "detector_accuracy": self.encoder.detector_accuracy,
            **dump_module(self.encoder.autoencoder, "autoencoder"),
            **dump_module(self.head, "head"),
            **(self.neighbours.get_state() if self.neighbours else {}),
        }

    def load_state(self, state: State) -> None:
        self.categories = KeyIndex(state["categories"])
        autoencoder = Autoencoder(len(state["cells"]), self.config.dimension).to(self.device)
        self.encoder = UserEncoder(state["cells"], autoencoder, state["detector_accuracy"])
        self.head = self._create_head()
        self.neighbours = Neighbours.from_state(state) if self.config.counts else None
        load_module(autoencoder, state, "autoencoder")
        load_module(self.head, state, "head")

    def build_predictor(self, catalog: Tables) -> StructrlPredictor:
        return StructrlPredictor(
            self.config, self.categories, self.encoder, self.head, self.neighbours
        )

    def _create_head(self) -> nn.Module:
        if self.config.counts:
            return Heads(len(self.categories), self.config.dimension).to(self.device)
        return create_activity_head(self.config.dimension, len(self.categories) + 1).to(self.device)


MODEL = StructrlModel
