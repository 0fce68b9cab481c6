"""From a file as people save it to exact amounts. What could be read in two ways is refused.

bytes -> `table` (rows) -> `layout` (header, column) -> `ledger` (amounts and their labels)
"""
