"""Recurrent networks whose weights are constructed, not trained, to solve subset sum."""

from jaxss.rnn._ss_nn import SSLayers, ss_cell, ss_nn

__all__ = ["SSLayers", "ss_cell", "ss_nn"]
