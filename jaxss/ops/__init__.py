"""Traceable subset sum, for use inside `jit`, `vmap`, `scan` and `shard_map`.

Values are non-negative int32, and a zero is padding. Only the keyword sizes are static.
"""

from jaxss.ops._approximate import approximate
from jaxss.ops._at_most import at_most
from jaxss.ops._log_count import log_count
from jaxss.ops._reachable import reachable
from jaxss.ops._sample import sample
from jaxss.ops._selection import Selection

__all__ = ["Selection", "approximate", "at_most", "log_count", "reachable", "sample"]
