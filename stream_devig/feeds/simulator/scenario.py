from stream_devig.simulator.scenario import Scenario

__all__ = ["Scenario"]
