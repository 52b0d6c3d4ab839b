"""Snapshots and alerts, built from the figures that events carry."""
