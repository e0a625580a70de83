"""Letting the model show what it has memorized, also where no rule sees a secret."""
