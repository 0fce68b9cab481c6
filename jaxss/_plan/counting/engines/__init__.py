"""Counting engines. Each is a module with the functions that `job.Engine` describes."""

from jaxss._plan.counting.engines import lists
from jaxss._plan.counting.engines.job import Engine

ENGINES: dict[str, Engine] = {"lists": lists}
