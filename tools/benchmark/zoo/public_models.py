"""Public PyTorch models, built from their configurations with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Model:
    """`batch(device, size)` gives keyword arguments, and the module's result on them is one tensor:
    the loss when training, and otherwise the output."""

    name: str
    build: Callable[[], nn.Module]
    batch: Callable[[str, int], Batch]
    size: int
    training: bool = True


class Supervised(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        y = self.net(x)
        y = y["out"] if isinstance(y, dict) else y
        if not self.training:
            return y
        return (
            F.mse_loss(y.float(), labels)
            if labels.is_floating_point()
            else F.cross_entropy(y, labels)
        )


class Transformer(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, labels: Tensor, **inputs: Tensor) -> Tensor:
        return (
            self.net(labels=labels, **inputs).loss if self.training else self.net(**inputs).logits
        )


class UNet(nn.Module):
    """Ronneberger's: batch norm, max pools, transposed convolutions and skip concatenations."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512), classes: int = 8) -> None:
        super().__init__()

        def block(a: int, b: int) -> nn.Module:
            def layer(c: int) -> list[nn.Module]:
                return [nn.Conv2d(c, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU()]

            return nn.Sequential(*layer(a), *layer(b))

        self.down = nn.ModuleList(block(a, b) for a, b in zip((3, *widths), widths, strict=False))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, 2) for c in widths[-2::-1])
        self.up = nn.ModuleList(block(2 * c, c) for c in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([grow(x), skips.pop()], 1))
        return self.head(x)


def images(
    *shape: int, labels: tuple[int, ...] = (), classes: int = 8
) -> Callable[[str, int], Batch]:
    def batch(device: str, size: int) -> Batch:
        x = torch.randn(size, *shape, 3, device=device).movedim(-1, 1)
        return {"x": x, "labels": torch.randint(classes, (size, *labels), device=device)}

    return batch


def tokens(length: int, padded: bool = False) -> Callable[[str, int], Batch]:
    def batch(device: str, size: int) -> Batch:
        ids = torch.randint(1000, 20000, (size, length), device=device)
        if not padded:
            return {"input_ids": ids, "labels": ids}
        ends = torch.randint(length // 2, length + 1, (size, 1), device=device)
        mask = (torch.arange(length, device=device) < ends).long()
        return {
            "input_ids": ids,
            "attention_mask": mask,
            "labels": ids.masked_fill(mask == 0, -100),
        }

    return batch


def scenes(side: int) -> Callable[[str, int], Batch]:
    def batch(device: str, size: int) -> Batch:
        drawn = images(side, side, labels=(side, side))(device, size)
        return {"pixel_values": drawn["x"], "labels": drawn["labels"]}

    return batch


def speech(device: str, size: int) -> Batch:
    features = torch.randn(size, 80, 3000, device=device)
    return {"input_features": features, "labels": tokens(128)(device, size)["labels"]}


def torchvision(name: str) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        from torchvision.models import get_model

        return Supervised(get_model(name, weights_backbone=None)).to(
            memory_format=torch.channels_last
        )

    return build


def timm(name: str, **options: Any) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        import timm

        return Supervised(timm.create_model(name, **options)).to(memory_format=torch.channels_last)

    return build


def huggingface(kind: str, head: str, **options: Any) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        import transformers

        config = transformers.AutoConfig.for_model(kind, use_cache=False, **options)
        net = getattr(transformers, f"AutoModelFor{head}").from_config(config)
        # Else GPT-2 logs a warning that it has none, which splits the graph for every backend.
        net.loss_type = net.loss_type or "ForCausalLM"
        return Transformer(net)

    return build


LLAMA = dict(hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16)
ZOO = [
    Model("resnet50", timm("resnet50"), images(224, 224), 128),
    Model(
        "efficientnet_b0",
        timm("efficientnet_b0", drop_rate=0.2, drop_path_rate=0.2),
        images(224, 224),
        128,
    ),
    Model("convnext_tiny", timm("convnext_tiny", drop_path_rate=0.1), images(224, 224), 64),
    Model(
        "unet",
        lambda: Supervised(UNet()).to(memory_format=torch.channels_last),
        images(256, 256, labels=(256, 256)),
        32,
    ),
    Model("vit_base", timm("vit_base_patch16_224"), images(224, 224), 64),
    Model("swin_tiny", timm("swin_tiny_patch4_window7_224"), images(224, 224), 64),
    Model("bert_base", huggingface("bert", "MaskedLM"), tokens(512, padded=True), 16),
    Model("gpt2", huggingface("gpt2", "CausalLM"), tokens(1024), 8),
    Model(
        "llama_small",
        huggingface("llama", "CausalLM", num_key_value_heads=4, **LLAMA),
        tokens(2048),
        4,
    ),
    Model("resnet50_infer", timm("resnet50"), images(224, 224), 1, training=False),
    Model(
        "bert_base_infer",
        huggingface("bert", "MaskedLM"),
        tokens(128, padded=True),
        1,
        training=False,
    ),
]

# Of other families, and chosen before any was timed.
OTHERS = [
    Model("t5_small", huggingface("t5", "Seq2SeqLM", decoder_start_token_id=0), tokens(512), 16),
    Model("whisper_tiny", huggingface("whisper", "SpeechSeq2Seq"), speech, 16),
    Model(
        "segformer_b0",
        huggingface("segformer", "SemanticSegmentation", num_labels=19),
        scenes(512),
        16,
    ),
    Model(
        "deeplabv3_resnet50",
        torchvision("deeplabv3_resnet50"),
        images(384, 384, labels=(384, 384)),
        8,
    ),
    Model("regnety_016", timm("regnety_016"), images(224, 224), 128),
    Model("mixer_b16", timm("mixer_b16_224"), images(224, 224), 64),
    Model("inception_v3", timm("inception_v3"), images(299, 299), 64),
    Model("nfnet_l0", timm("nfnet_l0"), images(224, 224), 64),
]
