"""The two names by which the manual offers `stream_devig.simulator` as a feed."""
