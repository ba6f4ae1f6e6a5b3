"""Saved state: a tree of plain values and arrays, as checksummed bytes. See docs/state.md."""
