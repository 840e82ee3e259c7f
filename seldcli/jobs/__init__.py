"""Batch work: units that know when they are done, and the processes that run them."""
