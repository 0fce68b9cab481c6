"""Counting engines. Each is a module with the functions that `job.Engine` describes."""

from jaxss._plan.counting.engines import few, lists, slabs, table
from jaxss._plan.counting.engines.job import Engine

ENGINES: dict[str, Engine] = {"table": table, "lists": lists, "few": few, "slabs": slabs}
