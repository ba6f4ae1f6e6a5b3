"""The mutable shells around statistics: locks, buffers and state, with no arithmetic."""
