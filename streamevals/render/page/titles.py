"""Metrics' names as headings."""

_SPELLINGS = {"roc_auc": "ROC AUC", "log_loss": "log-loss", "r2": "R²", "d2": "D²"}
_SPELLINGS |= {"std": "standard deviation"}
_ACRONYMS = {"f1", "mcc", "ks", "psi", "ece", "mse", "rmse", "mae", "mad"}
_ACRONYMS |= {"tp", "fp", "fn", "tn", "tpr", "tnr", "fpr", "fnr", "npv"}
_ACRONYMS |= {"auc", "iou", "mape", "smape", "wape", "msle", "rmsle", "dcg", "ndcg", "mrr", "map"}


def title(name: str) -> str:
    """
    >>> [title(name) for name in ("roc_auc_macro", "log_loss", "adjusted_r2", "f1")]
    ['ROC AUC macro', 'Log-loss', 'Adjusted R²', 'F1']
    """
    name, at, parameter = name.partition("@")
    for part, spelling in _SPELLINGS.items():
        name = name.replace(part, spelling)
    text = " ".join(word.upper() if word in _ACRONYMS else word for word in name.split("_"))
    return text[0].upper() + text[1:] + at + parameter
