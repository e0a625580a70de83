"""The devices, their memory, and where a model's weights go."""
