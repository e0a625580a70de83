"""The checks of `--thorough`: attacks, other forms of the model, and a further fine-tune."""
