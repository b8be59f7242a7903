"""Train DIEN on every prefix of every history."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from scipy import optimize, special

from learners import devices, distributed
from learners.arrays import State, Tables
from learners.checkpoint import Checkpoint
from learners.dien.batches import ItemTensors, LogTensors
from learners.dien.config import DienConfig
from learners.dien.data import InteractionLog, ItemCatalog
from learners.dien.network import DienNetwork
from learners.dien.objective import compute_loss
from learners.dien.predictor import DienPredictor
from learners.dien.sampling import CaseDataset, EpochPlanner
from learners.dien.scoring import CaseScorer, compute_item_index, measure_extent
from learners.dien.vocabulary import Vocabulary
from learners.interfaces import Epoch, Model
from learners.nn.optimizers import create_optimizers, step_optimizers
from learners.serialization import dump_fields, dump_module, load_fields, load_module
from learners.trainer import Trainer

MIN_STEPS = 50
"""A small log gets smaller batches, so that an epoch has this many steps."""
CALIBRATION_CASE_COUNT = 10_000
LEARNING_RATE_DECAY = 0.8


class DienModel(Model[DienConfig, InteractionLog]):
    is_distributed = True

    shift: float | None = None
    """With impressions, the logit offset that makes the mean probability the latest click rate."""

    def fit_epochs(self, data: InteractionLog, checkpoint: Checkpoint) -> Iterator[Epoch]:
        config = self.config
        rng = np.random.default_rng(self.seed)
        self.vocabulary = Vocabulary.from_log(data, config.titles, config.half_life)
        self.network = network = DienNetwork(config, self.vocabulary).to(self.device)
        sparse_tables = network.list_sparse_tables()
        optimizers = create_optimizers(network, sparse_tables, config.learning_rate)
        schedules = [
            torch.optim.lr_scheduler.ExponentialLR(optimizer, LEARNING_RATE_DECAY)
            for optimizer in optimizers
        ]
        items = ItemTensors.from_encoded(self.vocabulary.encode_items(data.items))
        dataset = CaseDataset.from_log(
            data, LogTensors.from_log(data, self.vocabulary, items), config
        )
        targets = np.flatnonzero(data.is_target)
        # A case is two samples where a negative is drawn for it.
        batch_size = config.batch_size if data.has_impressions else config.batch_size // 2
        batch_size = min(batch_size, max(32, len(targets) // MIN_STEPS))
        planner = EpochPlanner(data.get_cases_before(targets), dataset, config.history, batch_size)
        dataset, data_device = devices.store_dataset(dataset, self.device)
        compute_rank_loss = distributed.distribute_loss(
            network, partial(compute_loss, network), sparse_tables
        )
        trainer = Trainer(
            network,
            optimizers,
            dataset.collate_batch,
            lambda batch: step_optimizers(compute_rank_loss(batch), *optimizers),
            data_device,
        )
        stateful = network, *optimizers, *schedules, rng
        for _ in checkpoint.iterate_epochs("training", config.epochs, *stateful):
            network.train()
            loss = trainer.run_epoch(planner.plan_epoch(rng, self.device, data_device))
            for schedule in schedules:
                schedule.step()
            network.eval()
            if data.has_impressions:
                self._calibrate_shift(data, CaseScorer(network, dataset.log))
            self.extent = measure_extent(network, compute_item_index(network, dataset.log.items))
            yield Epoch(float(distributed.average_over_ranks(loss)))

    def get_state(self) -> State:
        return {
            **dump_fields(self.vocabulary, "vocabulary"),
            **dump_module(self.network, "network"),
            **({} if self.shift is None else {"shift": np.array(self.shift)}),
            "extent": self.extent,
        }

    def load_state(self, state: State) -> None:
        self.vocabulary = load_fields(Vocabulary, state, "vocabulary")
        self.network = DienNetwork(self.config, self.vocabulary).to(self.device)
        load_module(self.network, state, "network")
        self.extent = state["extent"]
        self.shift = float(state["shift"]) if "shift" in state else None

    def build_predictor(self, catalog: Tables) -> DienPredictor:
        items = ItemCatalog(catalog["items"])
        return DienPredictor(
            self.config, self.seed, self.network, self.vocabulary, self.shift, self.extent, items
        )

    def _calibrate_shift(self, log: InteractionLog, scorer: CaseScorer) -> None:
        targets = np.flatnonzero(log.is_target)
        latest = targets[np.argsort(log.events.order[targets], kind="stable")]
        latest = latest[-CALIBRATION_CASE_COUNT:]
        scores = scorer.score_candidates(
            log.get_cases_before(latest), log.events.item[latest, None]
        )
        logits = (self.config.slope or 1) * scores.head
        click_rate = (log.events.clicked[latest].sum() + 0.5) / (len(latest) + 1)
        if np.isfinite(logits).all():
            self.shift = optimize.brentq(
                lambda shift: special.expit(logits + shift).mean() - click_rate, -1e3, 1e3
            )


MODEL = DienModel
