"""One module for each table of results. `bench.case` says what a module holds."""
