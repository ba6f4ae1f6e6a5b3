"""From raw columns to numbers, classes and times, with what is missing or invalid marked."""
