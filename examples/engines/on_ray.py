"""Batch inference and its evaluation in one pass over a Ray Dataset."""

import numpy as np
from local import local_ray

import streamevals as se


def predict(batch):
    """Stands for a model of three classes: a row of probabilities for each label."""
    random = np.random.default_rng(batch["id"][0])
    probabilities = random.dirichlet([0.3] * 3, len(batch["id"]))
    labels = random.multinomial(1, probabilities).argmax(axis=1)
    return {"label": labels, "probabilities": probabilities}


with local_ray() as ray:  # or ray.init("auto")
    dataset = ray.data.range(200_000, override_num_blocks=8).map_batches(predict, batch_size=10_000)
    metrics = se.evaluate(dataset, se.MulticlassMetrics(), y_true="label", y_pred="probabilities")
    print(metrics.result())
