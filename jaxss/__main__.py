"""`python -m jaxss` is the `jaxss` command."""

import sys

from jaxss._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
