"""Train metapath2vec: unit vectors for every label on the meta-paths."""

from collections.abc import Iterator
from contextlib import closing

import torch
from torch import Tensor
from torch.nn import functional

from learners import distributed
from learners.arrays import State, Tables
from learners.checkpoint import Checkpoint
from learners.devices import copy_to_device
from learners.interfaces import Epoch, Model
from learners.key_index import KeyIndex
from learners.metapath2vec.config import Metapath2vecConfig
from learners.metapath2vec.data import Heterograph
from learners.metapath2vec.predictor import Metapath2vecPredictor, fill_missing_vectors
from learners.metapath2vec.walks import WalkSampler
from learners.nn.optimizers import RowAdagrad, step_optimizers
from learners.nn.skip_gram import SkipGram, SkipGramBatch
from learners.serialization import select_prefix
from learners.trainer import Trainer

LEARNING_RATE_DECAY = 0.8


class Metapath2vecModel(Model[Metapath2vecConfig, Heterograph]):
    is_distributed = True

    nodes: dict[str, KeyIndex]
    vectors: dict[str, Tensor]
    """By label. A node that has no neighbours has zeros."""

    def fit_epochs(self, data: Heterograph, checkpoint: Checkpoint) -> Iterator[Epoch]:
        config = self.config
        network = SkipGram(data.count_nodes(), config.dimension, config.loss, config.sharpness)
        tables = list(network.to(self.device).parameters())
        compute_loss = distributed.distribute_loss(network, network, tables)
        optimizer = RowAdagrad(tables, config.learning_rate)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, LEARNING_RATE_DECAY)

        def run_step(batch: SkipGramBatch) -> Tensor:
            return torch.stack([step_optimizers(compute_loss(batch), optimizer), batch.mask.sum()])

        sampler = WalkSampler(data, config, self.seed, self.device)
        trainer = Trainer(network, [optimizer], sampler.collate_batch, run_step, self.device)
        self.nodes = data.nodes
        epochs = checkpoint.iterate_epochs("training", config.epochs, network, optimizer, schedule)
        with closing(sampler.iterate_epochs(epochs)) as requests_by_epoch:
            for requests in requests_by_epoch:
                loss, pair_count = distributed.average_over_ranks(trainer.run_epoch(requests))
                schedule.step()
                network.trained.copy_(distributed.average_over_ranks(network.trained) > 0)
                vectors = functional.normalize(network.x.detach()) * network.trained[:, None]
                parts = vectors.split([len(nodes) for nodes in data.nodes.values()])
                self.vectors = fill_missing_vectors(data, dict(zip(data.nodes, parts, strict=True)))
                yield Epoch(float(loss / pair_count.clamp(min=1e-9)))

    def get_state(self) -> State:
        keys = {f"keys.{label}": nodes.keys for label, nodes in self.nodes.items()}
        return keys | {f"vectors.{label}": v.cpu().numpy() for label, v in self.vectors.items()}

    def load_state(self, state: State) -> None:
        self.nodes = {label: KeyIndex(keys) for label, keys in select_prefix(state, "keys").items()}
        self.vectors = {
            label: copy_to_device(values, self.device)
            for label, values in select_prefix(state, "vectors").items()
        }

    def build_predictor(self, catalog: Tables) -> Metapath2vecPredictor:
        return Metapath2vecPredictor(self.config, self.nodes, self.vectors, catalog)


MODEL = Metapath2vecModel
