"""The CSD connection, which is the paper's idea: Retinex's division, applied to features as well as to pixels."""

from typing import NamedTuple

from torch import Tensor


class Halves(NamedTuple):
    """The two inputs that a decoder stage concatenates. Each is (N, C, H, W)."""

    upsampled: Tensor  # from the stage below
    skip: Tensor  # from the encoder


class CSDConnection:
    """Divides RENet's features by a gate, which is the sigmoid of IENet's features at the same scale."""

    def divide(self, features: Tensor, gate: Tensor) -> Tensor:
        """Return features / gate, element by element."""
        return features / gate

    def divide_halves(self, halves: Halves, gate: Tensor) -> Halves:
        """Divide both inputs of a decoder stage by the same gate. The paper calls this CSDNet_c."""
        return Halves(self.divide(halves.upsampled, gate), self.divide(halves.skip, gate))

    def shown_half(self, halves: Halves) -> Tensor:
        """Return the half that a picture of the decomposition shows before and after the division."""
        return halves.upsampled
