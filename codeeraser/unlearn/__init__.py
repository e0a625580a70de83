"""One training loop, and a small file per method."""
