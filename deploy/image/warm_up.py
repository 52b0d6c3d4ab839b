"""Compiles, while the image is built, what its commands would otherwise compile at each start."""

import importlib
import pkgutil

import stream_devig
from stream_devig.board import prices
from stream_devig.engine.flow import recall_form
from stream_devig.engine.store import Head
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import bind
from stream_devig.simulator.feed import simulate
from stream_devig.simulator.scenario import Scenario

# Importing leaves bytecode for the modules in use. The rest would only make the image larger.
for module in pkgutil.walk_packages(stream_devig.__path__, "stream_devig."):
    if not module.name.endswith(("__main__", ".plots", ".report")):
        importlib.import_module(module.name)

stream_devig.Engine().process(simulate(Scenario(matches=4, fault_rate=60), 2000))
prices.warm_up()
# A worker needs this to take over the checkpoints of release 0.1.0.
bind(recall_form, Workspace.table(1), Head.table(1))
