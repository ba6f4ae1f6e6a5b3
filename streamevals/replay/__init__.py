"""Feeding logs to an accumulator, and keeping account of what has been counted."""
