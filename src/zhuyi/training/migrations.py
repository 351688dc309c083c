"""Resuming stopped runs whose initial model no longer exists."""

from zhuyi.models.model import Model, build_network
from zhuyi.opening import open_model
from zhuyi.training.plan import Plan


def find_initial_model(init: str, current_model: Model, stopped_plan: Plan) -> Model:
    """Return a model with the vocabulary and shape that a stopped run with `--init init` started from.

    Release 0.1.0 bundled another zh-en, whose tokenizer is that of zh-en-rnn. Its weights are not
    needed: a fine-tuning run is resumed only from a checkpoint, which holds them all.
    """
    if init != "zh-en" or stopped_plan.model.network.vocab_size == len(current_model.tokenizer):
        return current_model
    donor = open_model("zh-en-rnn")
    target_vocab_size = donor.config.network.target_vocab_size
    network = stopped_plan.model.network.model_copy(update={"target_vocab_size": target_vocab_size})
    return Model(stopped_plan.model.model_copy(update={"network": network}), donor.tokenizer, build_network(network))
