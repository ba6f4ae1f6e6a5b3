"""The tasks. Each says what its rows may be, and which statistics they make."""
