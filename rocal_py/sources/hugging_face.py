"""What `readers.dataset` learns from the `features` of a Hugging Face data set."""

import sys
from collections.abc import Container, Mapping
from typing import Any


def features_of(dataset: Any) -> Mapping[str, Any]:
    """Returns the features of a data set whose items are as those say, by column. Any other has none."""
    is_theirs = isinstance(dataset, getattr(sys.modules.get("datasets"), "Dataset", ()))
    return {**dataset.features} if is_theirs and dataset.format["type"] != "custom" else {}


def columns_of(features: Mapping[str, Any], kind: str) -> list[str]:
    """Returns the columns whose feature is of a class such as "Image"."""
    return [name for name, feature in features.items() if type(feature).__name__ == kind]


def without_decoding(dataset: Any, kept: Container[str]) -> Any:
    """Returns the data set with its images as files, of which a pipeline decodes only what it needs.

    The `kept` columns stay as they are, and so do images that the data set converts or gives as tensors.
    """
    features = features_of(dataset)
    for name in columns_of(features, "Image") if features and not dataset.format["type"] else ():
        if name not in kept and features[name].decode and not features[name].mode:
            dataset = dataset.cast_column(name, type(features[name])(decode=False))
    return dataset


def class_names_of(features: Mapping[str, Any], field: str) -> tuple[str, ...]:
    """Returns the names of a field's `ClassLabel`, also within lists and dicts; empty if it has none."""

    def entry(feature: Any) -> Any:
        return feature[0] if isinstance(feature, list) else getattr(feature, "feature", feature)

    feature: Any = features
    for key in [field] if field in features else field.split("."):
        feature = entry(feature.get(key)) if isinstance(feature, Mapping) else None
    return tuple(getattr(feature, "names", ()))
