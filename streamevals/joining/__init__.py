"""Predictions joined by id with the labels that come later."""
