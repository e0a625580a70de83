"""Several processes that share a job, each with the model or a shard of it."""
