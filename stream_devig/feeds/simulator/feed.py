from stream_devig.simulator.feed import simulate_with_truth

__all__ = ["simulate_with_truth"]
