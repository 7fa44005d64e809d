"""Fitting step risk and confidence to trajectories, and certifying a threshold. No model is run here."""
