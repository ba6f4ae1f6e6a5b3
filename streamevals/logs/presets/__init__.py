"""Serving formats that flags alone cannot describe. Each module has `supply`, giving fields."""
