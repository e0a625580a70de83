"""Whether an erasure holds, on other planted sets than the tuning set."""
