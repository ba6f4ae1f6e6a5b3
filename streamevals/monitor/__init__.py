"""`replay --resume` in a loop, with alerts and a small web server.

One thread reads, judges and saves (`loop`), and publishes a `Snapshot` and a `Status`. The server's
threads make their `views` from those alone, so neither side waits for the other.
"""
