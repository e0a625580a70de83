"""`refresh`, the nightly job. Only `working` and what it imports need torch."""
