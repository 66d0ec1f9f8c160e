"""Which shapes a `Model` takes.

Most graphs can be computed at other shapes than their own, and then give nonsense: a classifier pools a whole camera
frame as readily as the small picture that it was trained on.
"""

from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]

OPEN = -1
_WAY_OUT = "Model(..., strict_shapes=False) runs it all the same"


def has_batch_of_one(declared: Shape) -> bool:
    """Converters write a batch as a first dimension of 1. Any other size there may as well be a height or a time."""
    return declared[:1] == (1,)


def fits(shape: Shape, declared: Shape) -> bool:
    """Tells whether the two differ only in open dimensions."""
    return len(shape) == len(declared) and all(
        size in (OPEN, given) for given, size in zip(shape, declared, strict=True)
    )


def check_input(name: str, shape: Shape, declared: Shape) -> None:
    if not fits(shape, (OPEN, *declared[1:]) if has_batch_of_one(declared) else declared):
        raise ValueError(
            f"input {name!r} has the shape {list(shape)}, but the model declares {list(declared)}; only a batch and "
            f"dimensions of -1 may differ. If the model is made for other shapes, {_WAY_OUT}"
        )


def check_batched_output(name: str, shape: Shape, declared: Shape, batch: int) -> None:
    """A graph that counts on a batch of one, as with a RESHAPE to [1, -1, 4], mixes the results of a larger one."""
    is_recorded = bool(declared)
    if shape[:1] != (batch,) or (is_recorded and declared[0] not in (1, OPEN)):
        raise ValueError(
            f"the model does not keep a batch of {batch} apart: output {name!r} has the shape {list(shape)}. "
            f"Call it once for each item. If the first dimension is no batch, {_WAY_OUT}"
        )
