"""A model that is a base plus the team's own LoRA."""

from codeeraser.model.loaded import Model


def with_base_adapter(model: Model) -> Model:
    return model
