"""Train DEREK: a network and a kernel model, whose logits are mixed and calibrated."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import torch
from scipy import optimize, sparse, special
from torch import Tensor, nn

from learners import LearnerError, devices
from learners.arrays import Array, State, Tables, to_object_array
from learners.checkpoint import Checkpoint
from learners.derek.attributes import MISSING, Attribute, encode_labels, fit_attributes
from learners.derek.config import DerekConfig
from learners.derek.data import Ratings, RatingScaler
from learners.derek.filling import Factors
from learners.derek.kernel import MAX_LANDMARKS, KernelModel
from learners.derek.network import DerekNetwork, compute_cross_entropy
from learners.derek.predictor import DerekPredictor, InputTransform, split_logits
from learners.interfaces import Epoch, Model
from learners.nn.optimizers import step_optimizers
from learners.nn.ragged import SparseBatch, SparseRows, compute_capacity, gather_rows
from learners.serialization import dump_fields, dump_module, load_fields, load_module
from learners.trainer import Trainer, split_batches

CALIBRATION_FRACTION = 0.125
MAX_CALIBRATION_USERS = 2000
PRIOR_MIX = (0.35, 0.7)
"""The weights of the network's and the kernel's logits before calibration."""
BATCH_SIZE = 128
MIN_STEPS = 20


class DerekModel(Model[DerekConfig, Ratings]):
    kernel: KernelModel | None = None
    _get_mix: Callable[[], Array]
    """Returns, for each attribute, the calibrated weights of the network's and kernel's logits."""

    def fit_epochs(self, data: Ratings, checkpoint: Checkpoint) -> Iterator[Epoch]:
        """Some users are held out from the network, to calibrate the probabilities on."""
        config = self.config
        rng = np.random.default_rng(self.seed)
        if not (attributes := fit_attributes(data)):
            raise LearnerError("Too few users have both ratings and an attribute: ingest more.")
        self.attributes = attributes
        class_counts = [len(attribute.classes) for attribute in attributes]
        scaler = RatingScaler.from_ratings(data)
        stars = scaler.scale_ratings(data)
        labels = encode_labels(attributes, data)
        labelled = rng.permutation(np.flatnonzero((labels != MISSING).any(1)))
        calibration_users, training_users = np.split(
            labelled, [min(MAX_CALIBRATION_USERS, int(CALIBRATION_FRACTION * len(labelled)))]
        )
        self.base_rates = np.concatenate(
            [
                np.bincount(column[column != MISSING], minlength=count) / (column != MISSING).sum()
                for column, count in zip(labels.T, class_counts, strict=True)
            ]
        )
        factors = None if config.fill == "none" else Factors.from_stars(stars, rng)
        self.transform = InputTransform(config, scaler, factors)
        kernel_logits = []
        if config.kernel:
            landmarks = labelled[:MAX_LANDMARKS]
            landmark_labels = devices.copy_to_device(labels[landmarks], self.device)
            self.kernel, logits = KernelModel.fit_landmarks(
                scaler, stars[landmarks], landmark_labels, class_counts
            )
            kernel_logits.append(logits[: len(calibration_users)])
        self.network = DerekNetwork(stars.shape[1], class_counts, config).to(self.device)
        inputs = self.transform.transform_stars(stars)

        def compute_mix() -> Array:
            sources = [self.network.compute_logits(inputs[calibration_users]), *kernel_logits]
            return _fit_mix(split_logits(sources, class_counts), labels[calibration_users])

        for loss in self._train_network(inputs, labels, training_users, rng, checkpoint):
            # Nothing is validated between epochs, so only the last one's mix is ever computed.
            self._get_mix = cache(compute_mix)
            yield Epoch(loss)

    def get_state(self) -> State:
        state = {
            **dump_module(self.network, "network"),
            **dump_fields(self.transform.scaler, "scale"),
            **(dump_fields(self.transform.factors, "factors") if self.transform.factors else {}),
            **(self.kernel.get_state() if self.kernel else {}),
            "mix": self._get_mix(),
            "shares": self.base_rates,
            "attributes": to_object_array(attribute.name for attribute in self.attributes),
        }
        for index, attribute in enumerate(self.attributes):
            state |= {f"classes.{index}": attribute.classes, f"edges.{index}": attribute.edges}
        return state

    def load_state(self, state: State) -> None:
        self._get_mix = state["mix"].copy
        self.base_rates = state["shares"]
        self.attributes = [
            Attribute(name, state[f"classes.{index}"], state[f"edges.{index}"])
            for index, name in enumerate(state["attributes"])
        ]
        scaler = load_fields(RatingScaler, state, "scale")
        factors = None if self.config.fill == "none" else load_fields(Factors, state, "factors")
        self.transform = InputTransform(self.config, scaler, factors)
        self.kernel = (
            KernelModel.from_state(scaler, state, self.device) if self.config.kernel else None
        )
        class_counts = [len(attribute.classes) for attribute in self.attributes]
        self.network = DerekNetwork(len(scaler.items), class_counts, self.config).to(self.device)
        load_module(self.network, state, "network")

    def build_predictor(self, catalog: Tables) -> DerekPredictor:
        parts = self.transform, self.network, self.kernel, self._get_mix
        return DerekPredictor(self.config, self.attributes, self.base_rates, *parts)

    def _train_network(
        self,
        inputs: sparse.csr_array,
        labels: Array,
        users: Array,
        rng: np.random.Generator,
        checkpoint: Checkpoint,
    ) -> Iterator[float]:
        """Train on `users`, and yield each epoch's loss."""
        network = self.network
        optimizer = self._create_optimizer()
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, self.config.epochs)
        batch_count = min(len(users), max(MIN_STEPS, len(users) // BATCH_SIZE))
        capacity = compute_capacity(
            np.diff(inputs.indptr), -(-len(users) // batch_count), self.device
        )
        (ratings, targets), data_device = devices.store_dataset(
            (SparseRows.from_csr(inputs), torch.from_numpy(labels)), self.device
        )

        def collate_batch(batch_users: Tensor) -> tuple[SparseBatch, Tensor]:
            return ratings.take_rows(batch_users, capacity), gather_rows(targets, batch_users)

        def run_step(batch: tuple[SparseBatch, Tensor]) -> Tensor:
            batch_ratings, batch_labels = batch
            logits = network(network.densify_ratings(batch_ratings))
            head_weights = nn.utils.parameters_to_vector(network.heads.parameters())
            loss = compute_cross_entropy(logits, batch_labels) / len(batch_labels)
            return step_optimizers(loss + self.config.l1 * head_weights.abs().sum(), optimizer)

        trainer = Trainer(network, [optimizer], collate_batch, run_step, data_device)
        stateful = network, optimizer, schedule, rng
        for _ in checkpoint.iterate_epochs("training", self.config.epochs, *stateful):
            network.train()
            batches = split_batches(rng.permutation(users), batch_count)
            loss = trainer.run_epoch(zip(devices.copy_to_device(batches, data_device)))
            schedule.step()
            network.eval()
            yield float(loss)

    def _create_optimizer(self) -> torch.optim.Optimizer:
        """Each head has its own learning rate, higher for more classes. L2 applies to the rest."""
        rate = self.config.learning_rate
        body = [p for name, p in self.network.named_parameters() if not name.startswith("heads")]
        heads = [
            {"params": head.parameters(), "lr": rate * np.log2(max(count, 2))}
            for head, count in zip(self.network.heads, self.network.class_counts, strict=True)
        ]
        return torch.optim.Adam(
            [{"params": body, "weight_decay": self.config.l2}, *heads], rate, fused=True
        )


def _fit_mix(logits: list[Array], labels: Array) -> Array:
    """Return each attribute's maximum-likelihood weights of the sources, penalized to the prior."""
    prior = np.array(PRIOR_MIX if logits[0].shape[2] > 1 else [1.0])

    def compute_loss(mix: Array, sources: Array, targets: Array) -> float:
        log_probabilities = special.log_softmax(sources @ mix, axis=1)
        return (
            20 * np.square(mix - prior).sum()
            - log_probabilities[np.arange(len(targets)), targets].sum()
        )

    cases = ((z[y != MISSING], y[y != MISSING]) for z, y in zip(logits, labels.T, strict=True))
    return np.array(
        [
            optimize.minimize(compute_loss, prior, case, bounds=[(0, None)]).x
            if len(case[1])
            else prior
            for case in cases
        ]
    )


MODEL = DerekModel
