"""Whether an erasure holds, on planted sets that it was not tuned on."""
