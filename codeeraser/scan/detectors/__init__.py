"""The ways of finding a secret. Each looks only where the prefilter hit."""
