"""Loading a model, and reading its predictions."""
