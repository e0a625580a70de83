"""What `probe --discover` finds of the secrets that no rule does."""
