"""The primitives that ops lower to, and the table of steps that calls them."""
