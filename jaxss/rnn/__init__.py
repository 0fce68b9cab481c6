"""Recurrent networks whose weights are constructed, not trained, to solve subset sum."""

from jaxss.rnn._ass_layers import ASSLayers
from jaxss.rnn._ass_nn import ass_cell, ass_nn, ass_nn_subset
from jaxss.rnn._ss_nn import SSLayers, ss_cell, ss_nn

__all__ = ["ASSLayers", "SSLayers", "ass_cell", "ass_nn", "ass_nn_subset", "ss_cell", "ss_nn"]
