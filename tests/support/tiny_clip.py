"""A CLIP or SigLIP model with random weights, saved to a folder with a tokenizer."""

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
WORDS = ["<pad>", "<unk>", "a", "ant", "bee", "cat", "doe", "small", "<end>"]


def tiny_model(folder, design="CLIP", *, without=None):
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    torch.manual_seed(0)
    end = len(WORDS) - 1
    text = SMALL | {"vocab_size": len(WORDS), "max_position_embeddings": 8}
    text |= {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": end}
    vision = SMALL | {"image_size": 32, "patch_size": 8}
    config = getattr(transformers, f"{design}Config")(text_config=text, vision_config=vision)
    network = getattr(transformers, f"{design}Model")(config)
    weights = {name: value for name, value in network.state_dict().items() if not without or without not in name}
    network.save_pretrained(folder, state_dict=weights)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", end)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    return folder
