"""The plan: a table that lists the steps which compute a chunk's images, and the planner that fuses them."""
