"""The `jaxss` command."""
