import pytest
import torch

from zhuyi.models.config import TransformerConfig
from zhuyi.models.model import build_network

FAMILIES = {
    "ours": {},
    "marian": {"norm_first": False, "activation": "silu", "bias": True, "output_bias": True},
    "t5": {"positions": "relative", "norm": "rms", "score": "dot", "head_width": 80, "scale_output": True},
    "flan": {"positions": "relative", "activation": "gelu_tanh", "gated": True, "tied_output": False},
    "gelu": {"activation": "gelu", "positions": "learned"},
}


@pytest.fixture(params=FAMILIES)
def family_network(request):
    """Makes a small Transformer with random weights, and its config, in each form that the kernels take."""

    @torch.no_grad()
    def make(**given):
        sizes = {"vocab_size": 14, "target_vocab_size": 12, "width": 32, "feed_forward": 96, "heads": 2}
        config = TransformerConfig(
            **sizes | {"encoder_layers": 2, "decoder_layers": 2} | FAMILIES[request.param] | given
        )
        network = build_network(config).eval()
        for weight in [*network.parameters(), *[network.output_bias] * config.output_bias]:
            weight.normal_(std=0.3)
        return network, config

    return make
