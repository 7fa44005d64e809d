"""Making a calibration, from problems or from a run folder."""

from demur.experiments.calibrating.procedure import calibrate

__all__ = ["calibrate"]
