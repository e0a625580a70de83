"""The processes that hold the model and read the files. Only they may import torch."""
