"""python -m benchmarks [NAME...]. Without names, it runs those that have a peer."""

import logging
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

logging.getLogger("fleetfuse").setLevel(logging.ERROR)
for name in sys.argv[1:] or ["rounds", "agent", "monte_carlo", "analysis", "causal"]:
    module, _, function = name.partition(".")
    with TemporaryDirectory() as scratch:
        getattr(import_module(f"benchmarks.{module}"), function or "main")(Path(scratch))
