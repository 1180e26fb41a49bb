"""Executors make batches from their specs, ahead of the caller: on threads, in processes or on Ray."""
