"""From numbers to decisions: gates, thresholds and the comparison of two models."""
