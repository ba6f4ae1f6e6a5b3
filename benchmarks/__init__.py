"""Speed and memory beside the fastest peers."""
