"""DIEN's loss on a batch: log-loss, plus α times the auxiliary loss."""

import torch
from torch import Tensor
from torch.nn import functional

from learners.dien.network import INVERSE_TEMPERATURE, DienNetwork
from learners.dien.sampling import TrainingBatch
from learners.nn.ragged import gather_rows


def compute_loss(network: DienNetwork, training_batch: TrainingBatch) -> Tensor:
    config = network.config
    batch, labels, weights, negative_log_counts, basket_rows = training_batch
    e = network.embed_items(batch.items)
    h, users = network.extract_interests(e, batch)
    logits, _ = network(e, h, users, batch)
    loss = functional.binary_cross_entropy_with_logits(logits, labels, weights[:, None])
    if config.auxiliary == "none":
        return loss

    # Each state is to select the next item.
    negatives, basket_items = batch.extra_items.tensor_split([len(negative_log_counts)])
    targets = batch.candidates[:, 0]
    weights = weights * labels[:, 0]
    positive_logits = network.compute_vector_logits(e, users, batch)[:, 0]
    negative_vectors = gather_rows(e, negatives)
    negative_bias = network.compute_bias(negative_log_counts)
    if config.auxiliary == "pair":
        negative_logits = (users * negative_vectors).sum(1) + negative_bias
        losses = functional.softplus(-positive_logits) + functional.softplus(negative_logits)
        return loss + config.alpha * (losses * weights).mean()

    queries = users
    if len(basket_rows):
        # No history holds its own basket, so another item of it is a query for the target too.
        basket_targets = gather_rows(targets, basket_rows)
        basket_queries = INVERSE_TEMPERATURE * gather_rows(e, basket_items)
        basket_logits = (basket_queries * gather_rows(e, basket_targets)).sum(1)
        basket_logits += network.compute_bias(gather_rows(batch.matches[:, 0, 0], basket_rows))
        basket_weights = gather_rows(weights, basket_rows) * (basket_items != basket_targets)
        queries = torch.cat([queries, basket_queries])
        targets = torch.cat([targets, basket_targets])
        positive_logits = torch.cat([positive_logits, basket_logits])
        weights = torch.cat([weights, basket_weights])
    # Cosines are bounded, so no power overflows once the largest bias is subtracted.
    shift = negative_bias.detach().max()
    positive_logits = positive_logits - shift
    sums = torch.addmm(negative_bias - shift, queries, negative_vectors.T).exp_().sum(1)
    # The softmax has the target once, however often it was drawn. The draws are in ascending order.
    bounds = [
        torch.searchsorted(negatives, targets.contiguous(), side=s) for s in ("left", "right")
    ]
    losses = (sums + (1 + bounds[0] - bounds[1]) * positive_logits.exp()).log() - positive_logits
    return loss + config.alpha * (losses * weights).sum() / len(labels)
