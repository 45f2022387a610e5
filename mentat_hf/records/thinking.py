"""What marks a model's thinking. Some markers are special tokens, which decoding has to keep."""

THINKING_PAIRS = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "scratchpad")),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<unused94>", "<unused95>"),  # MedGemma
    ("<|channel>", "<channel|>"),  # Gemma 4
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
)
# gpt-oss names a channel between these two. With its special tokens dropped, only the names are left.
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>")
THINKING_MARKERS = (*(marker for pair in THINKING_PAIRS for marker in pair), *_CHANNEL_TOKENS)
