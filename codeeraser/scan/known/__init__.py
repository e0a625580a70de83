"""Finding known values in text, where no rule would."""
