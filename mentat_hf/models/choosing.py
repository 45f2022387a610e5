"""From the name of a model to its back end."""

from mentat_hf.errors import RunError
from mentat_hf.models.backend import Backend
from mentat_hf.models.function import FunctionBackend
from mentat_hf.models.remote import AnthropicBackend, OpenAIBackend
from mentat_hf.models.settings import Condition, ModelSpec


def backend_for(spec: ModelSpec, condition: Condition) -> Backend:
    if spec.is_callable:
        return FunctionBackend(spec, condition)
    if spec.vendor:
        return (OpenAIBackend if spec.vendor == "openai" else AnthropicBackend)(spec, condition)
    _require_torch()
    from mentat_hf.models.local import LocalBackend

    return LocalBackend(spec, condition)


def _require_torch() -> None:
    """transformers takes a torch that is too old for it as none at all, and then says to install one."""
    import torch
    import transformers

    if not transformers.is_torch_available():
        raise RunError(
            f"torch {torch.__version__} is too old for transformers {transformers.__version__}. "
            "Run: pip install --upgrade torch"
        )
