"""The fill-in-the-middle prompts that editors send, by family of models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Infilling:
    # A model that knows this form has a token for each.
    marks: tuple[str, ...]

    def around(self, after: str) -> tuple[str, str]:
        """What stands on either side of the code before the cursor, given the code after it."""
        match self.marks:
            case suffix, prefix:
                return f"{suffix}{after}{prefix}", ""
        prefix, suffix, middle = self.marks
        return prefix, f"{suffix}{after}{middle}"


# Qwen2.5-Coder's and CodeGemma's, StarCoder's, CodeLlama's, DeepSeek's and Codestral's.
INFILLINGS = (
    Infilling(("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")),
    Infilling(("<fim_prefix>", "<fim_suffix>", "<fim_middle>")),
    Infilling(("▁<PRE>", "▁<SUF>", "▁<MID>")),
    Infilling(tuple(f"<\uff5cfim▁{word}\uff5c>" for word in ("begin", "hole", "end"))),
    Infilling(("[SUFFIX]", "[PREFIX]")),
)
