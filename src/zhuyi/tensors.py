"""Operations on dataclasses whose fields are all tensors."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING

from torch import Tensor

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def select_rows[Batch: DataclassInstance](batch: Batch, rows: Tensor | slice) -> Batch:
    """Return a copy of `batch` in which each field is indexed by `rows` along its first dimension."""
    return replace(batch, **{field.name: getattr(batch, field.name)[rows] for field in fields(batch)})
