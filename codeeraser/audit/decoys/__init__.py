"""Which parts of a value cannot be guessed, and what else could stand there."""
