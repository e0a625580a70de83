"""The process that holds the model. It is the only part of the server that may import torch."""
