"""Finding secrets in files. Never imports torch."""
