"""Ways to tell attention the order of its input, which a weighted sum ignores."""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn


def sinusoidal_positions(length: int, dim: int, base: float = 10000) -> Float[Tensor, "length dim"]:
    """The table PE(pos, 2i) = sin(pos / base^(2i/dim)), PE(pos, 2i+1) = cos(the same)."""
    # In float32 the angle at position 10,000 would be wrong in the third decimal.
    return _sinusoids(torch.arange(length), _frequencies(dim, base), dim).to(torch.get_default_dtype())


def _frequencies(dim: int, base: float) -> Tensor:
    if base <= 0:
        raise ValueError(f"base must be positive, not {base}")
    return torch.pow(base, -torch.arange(0, dim, 2, dtype=torch.float64, device="cpu") / dim)


def _sinusoids(positions: Tensor, frequencies: Tensor, dim: int) -> Tensor:
    angles = positions.unsqueeze(-1) * frequencies.to(positions.device)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., :dim]


class Positions(nn.Module):
    """No positions at all, and the base of every scheme.

    Order can enter in three places. A scheme overrides the ones that it uses.
    """

    def forward(
        self, x: Float[Tensor, "... length dim"], positions: Int[Tensor, "... length"] | None = None
    ) -> Float[Tensor, "... length dim"]:
        """Add positions to the input. Left out, they count from zero."""
        return x

    def rotate(
        self, x: Float[Tensor, "... heads length dim"], positions: Int[Tensor, "... length"]
    ) -> Float[Tensor, "... heads length dim"]:
        """Change the queries or the keys of each head."""
        return x

    def score_bias(
        self, query_positions: Int[Tensor, "... queries"], key_positions: Int[Tensor, "... keys"]
    ) -> Float[Tensor, "... heads queries keys"] | None:
        """What to add to the scores of each head."""
        return None


def positions_or_count(x: Tensor, positions: Tensor | None) -> Tensor:
    return torch.arange(x.shape[-2], device=x.device) if positions is None else positions


class _Waves(Positions):
    frequencies: Tensor

    def __init__(self, dim: int, base: float = 10000) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("frequencies", _frequencies(dim, base).float(), persistent=False)


class SinusoidalPositions(_Waves):
    """Adds `sinusoidal_positions` to the input. A larger `base` gives longer periods.

    Some pretrained models put all the sines before the cosines, or count from a `first` that is not 0.
    """

    speeds: Tensor
    phases: Tensor

    def __init__(self, dim: int, base: float = 10000, *, interleaved: bool = True, first: int = 0) -> None:
        super().__init__(dim, base)
        self.first = first
        # A cosine is a sine that is a quarter turn ahead, so one call makes them all.
        order = torch.arange(dim, device="cpu")
        order = order if interleaved else torch.cat([order[0::2], order[1::2]])
        self.register_buffer("speeds", self.frequencies[order // 2], persistent=False)
        self.register_buffer("phases", order % 2 * (math.pi / 2), persistent=False)

    def forward(self, x: Tensor, positions: Tensor | None = None) -> Tensor:
        places = (positions_or_count(x, positions) + self.first).unsqueeze(-1)
        return x + torch.addcmul(self.phases, places, self.speeds).sin_().to(x.dtype)


class RotaryPositions(_Waves):
    """Turns each pair of a head's `dim` numbers by an angle that grows with the position.

    The score of a query and a key then depends on their distance alone.
    """

    def __init__(self, dim: int, base: float = 10000) -> None:
        if dim % 2:
            raise ValueError(f"rotary positions turn pairs of numbers, so dim must be even, not {dim}")
        super().__init__(dim, base)

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        waves = _sinusoids(positions.unsqueeze(-2), self.frequencies, self.dim).to(x.dtype)
        sin, cos = waves[..., 0::2], waves[..., 1::2]
        even, odd = x[..., 0::2], x[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


class LearnedPositions(Positions):
    """Adds a trained vector for each of the first `max_length` positions."""

    def __init__(self, dim: int, max_length: int) -> None:
        super().__init__()
        self.table = nn.Embedding(max_length, dim)
        nn.init.normal_(self.table.weight, std=0.3)

    def forward(self, x: Tensor, positions: Tensor | None = None) -> Tensor:
        return x + self.table(positions_or_count(x, positions))


class RelativePositions(Positions):
    """Adds to each score a trained number for the key's distance from the query.

    Near distances have a bucket each and far ones share buckets that widen logarithmically.
    When `bidirectional`, half the buckets are for keys after the query.
    """

    bucket_of: Tensor

    def __init__(self, heads: int, buckets: int = 32, max_distance: int = 128, bidirectional: bool = True) -> None:
        super().__init__()
        self.table = nn.Embedding(buckets, heads)
        self.max_distance = max_distance
        ahead = torch.arange(-max_distance, max_distance + 1, device="cpu")
        per_side = buckets // (2 if bidirectional else 1)
        distance = ahead.abs() if bidirectional else (-ahead).clamp(min=0)
        near = per_side // 2
        remoteness = torch.log(distance.clamp(min=near) / near) / math.log(max_distance / near)
        far = (near + (remoteness * (per_side - near)).long()).clamp(max=per_side - 1)
        bucket = torch.where(distance < near, distance, far) + per_side * ((ahead > 0) & bidirectional)
        self.register_buffer("bucket_of", bucket, persistent=False)

    def score_bias(self, query_positions: Tensor, key_positions: Tensor) -> Tensor:
        ahead = key_positions.unsqueeze(-2) - query_positions.unsqueeze(-1)
        bucket = self.bucket_of[ahead.add_(self.max_distance).clamp_(0, 2 * self.max_distance)]
        return self.table(bucket).movedim(-1, -3)
