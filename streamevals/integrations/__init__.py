"""Data frames, cluster engines and other libraries. Each is imported only when it is used."""
