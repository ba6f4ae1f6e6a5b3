"""Writes predictions.csv: two trained models scoring two weeks of simulated orders.

The orders and their labels are synthetic. On 11 March the feed from Brazil starts to send
one feature in the wrong unit, which neither model was trained for.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

TRAINING, SERVED = 30_000, 6_000
rng = np.random.default_rng(7)

features = rng.normal(size=(TRAINING + SERVED, 5))
a, b, c, d, _ = features.T
risk = -1.6 + 2.0 * a - 0.8 * b + 0.7 * c * d + 0.4 * np.abs(c)
labels = (rng.random(len(risk)) < 1 / (1 + np.exp(-risk))).astype(int)
models = {
    "score": LogisticRegression(),
    "score_v2": HistGradientBoostingClassifier(max_depth=4, random_state=0),
}

seconds = np.sort(rng.integers(0, 14 * 86_400, SERVED))
log = pd.DataFrame(
    {
        "id": [f"o{number:04}" for number in range(SERVED)],
        "time": pd.Timestamp("2024-03-04") + pd.to_timedelta(seconds, unit="s"),
        "country": rng.choice(["br", "de", "jp", "us"], SERVED, p=[0.25, 0.25, 0.15, 0.35]),
        "channel": rng.choice(["app", "web"], SERVED),
        "label": labels[TRAINING:],
    }
)
served = features[TRAINING:].copy()
served[(log.country == "br") & (log.time >= "2024-03-11"), 0] /= 100

for name, model in models.items():
    model.fit(features[:TRAINING], labels[:TRAINING])
    log[name] = model.predict_proba(served)[:, 1].round(4)
log.to_csv(
    Path(__file__).with_name("predictions.csv"), index=False, date_format="%Y-%m-%dT%H:%M:%SZ"
)
