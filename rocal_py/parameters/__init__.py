"""Random and scheduled op arguments: live parameters, distributions, and the seeded generator behind them."""
