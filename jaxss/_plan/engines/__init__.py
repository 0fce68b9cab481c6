"""Exact engines. Each is a module with a `cost` and a `search`, as `goal.Engine` describes."""

from jaxss._plan.engines import big_integer, halves, sifted, slabs, table
from jaxss._plan.engines.goal import Engine

ENGINES: dict[str, Engine] = {
    "big_integer": big_integer,
    "table": table,
    "sifted": sifted,
    "halves": halves,
    "slabs": slabs,
}
