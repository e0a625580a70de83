"""From a model's readings to evidence. Nothing here knows a threshold."""
