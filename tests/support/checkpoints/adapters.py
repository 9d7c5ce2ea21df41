"""Makes random adapters with peft, and merges them as its users do."""

import copy
import warnings

import torch
import transformers

CAUSAL, SEQ2SEQ = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM"


def load_base(base, kind, added=0, **loading):
    """Returns the base as a trainer prepares it, with `added` more tokens."""
    torch.manual_seed(0)
    model = getattr(transformers, kind).from_pretrained(base, dtype=torch.float32, **loading)
    if added:
        size = model.get_input_embeddings().num_embeddings + added
        model.resize_token_embeddings(size, mean_resizing=False)
    return model


def save_adapter(model, folder, saving=None, strength=0.1, **lora):
    """Moves all that training would move, saves the adapter, and returns the model with it."""
    import peft  # Slow to import, and most runs that collect these tests do not need it.

    lora = copy.deepcopy(lora)  # peft changes the lists that it is given.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        tuned = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 6} | lora))
        for weight in tuned.parameters():
            if weight.requires_grad:
                weight += strength * torch.randn_like(weight)
        tuned.save_pretrained(folder, **saving or {})
    return tuned.eval()


def merged(model, adapter):
    """Returns `model` with the adapter that peft reads from that folder merged into it."""
    import peft

    with warnings.catch_warnings(action="ignore"):
        return peft.PeftModel.from_pretrained(model, adapter).merge_and_unload().eval()
