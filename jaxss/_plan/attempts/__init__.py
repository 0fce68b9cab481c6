"""Cheap searches for a good subset. One that fails has proved nothing."""
