"""The AUC of each country, from a Dask DataFrame that is never collected."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

import streamevals as se
from streamevals.integrations.dask import local_client


def predictions(seed, rows=100_000):
    random = np.random.default_rng(seed)
    score, country = random.random(rows), random.choice(["de", "fr", "jp"], rows)
    return pd.DataFrame({"label": random.random(rows) < score, "score": score, "country": country})


if __name__ == "__main__":
    with local_client(workers=2):  # or distributed.Client("tcp://your-scheduler:8786")
        frame = dd.from_map(predictions, range(8))
        countries = se.Grouped(se.BinaryMetrics(metrics=["roc_auc", "f1"]), by=["country"])
        print(se.evaluate(frame, countries, y_true="label", y_pred="score").result())
