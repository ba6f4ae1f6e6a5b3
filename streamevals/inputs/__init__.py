"""What callers pass, as columns: numbers, classes, slice values, times and durations."""
