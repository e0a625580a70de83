"""All nine methods side by side, on the planted benchmark."""
