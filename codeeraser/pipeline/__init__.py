"""The jobs that front ends run. Each module strings stages together."""
