"""`refresh`, the nightly job. Only `working`, `releasing` and `estimating` need torch."""
