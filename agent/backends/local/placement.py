"""The device and precision asked for the latest local model. The second models of scorers follow them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Placement:
    device: str = "auto"
    dtype: str = "auto"


latest = Placement()
