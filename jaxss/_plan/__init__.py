"""Bounds, cost estimates and the choice of engine."""
