"""The gate that an adapter must pass."""
