"""Seeded numbers: the registry, distributions, schedules and the generator behind them."""
