"""Pre-trains LiBai's BERT or GPT-2 on the bytes of a text, with data, tensor and pipeline parallelism."""

import argparse
import os
from pathlib import Path
from pydoc_data import topics
from typing import Any

import numpy as np
import oneflow as flow
from common import Progress, options, output
from libai.layers import LayerNorm
from libai.models import BertForPreTraining, GPTForPreTraining
from libai.utils import distributed
from omegaconf import DictConfig
from train_oneflow import start_rdma

MASK = 0
VOCABULARY = 256


def layer_norm(layer: LayerNorm, values: flow.Tensor) -> flow.Tensor:
    """OneFlow 0.9 has no kernel for it on a CPU."""
    centred = values - values.mean(dim=-1, keepdim=True)
    return centred * flow.rsqrt((centred * centred).mean(dim=-1, keepdim=True) + layer.eps) * layer.weight + layer.bias


def build(size: argparse.Namespace) -> flow.nn.Module:
    # The fused kernels are for GPUs, and only in graph mode worth having.
    shared = dict.fromkeys(("bias_gelu_fusion", "bias_dropout_fusion", "scale_mask_softmax_fusion"), False)
    shared |= dict.fromkeys(("apply_query_key_layer_scaling", "amp_enabled"), False)
    given = {"vocab_size": VOCABULARY, "hidden_size": size.hidden, "num_attention_heads": size.heads}
    given |= shared | {"initializer_range": 0.02}
    if size.model == "bert":
        given |= {"hidden_layers": size.layers, "intermediate_size": 4 * size.hidden, "layernorm_eps": 1e-5}
        given |= {"max_position_embeddings": size.length, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        given |= {"num_tokentypes": 2, "add_pooling_layer": True, "add_binary_head": True}
        return BertForPreTraining(DictConfig(given))
    given |= {"num_layers": size.layers, "ffn_hidden_size": 4 * size.hidden, "layernorm_epsilon": 1e-5}
    given |= {"max_seq_length": size.length, "use_scaled_init_for_output_weights": True}
    given |= dict.fromkeys(("embedding_dropout_prob", "attention_dropout_prob", "output_dropout_prob"), 0)
    return GPTForPreTraining(DictConfig(given))


def batch_of(text: Any, chance: np.random.Generator, size: argparse.Namespace) -> dict[str, Any]:
    starts = chance.integers(len(text) - size.length, size=size.batch)
    windows = text[starts[:, None] + np.arange(size.length + 1)].astype("int64")
    if size.model == "gpt2":
        return {"input_ids": windows[:, :-1], "labels": windows[:, 1:]}
    # Some tokens are hidden, and in half of the samples the two halves change places.
    swapped, tokens = chance.integers(2, size=size.batch), windows[:, :-1]
    tokens = np.where(swapped[:, None], np.roll(tokens, size.length // 2, axis=1), tokens)
    hidden = chance.random(tokens.shape) < 0.15
    return {
        "input_ids": np.where(hidden, MASK, tokens),
        "attention_mask": np.ones_like(tokens),
        "tokentype_ids": np.broadcast_to(np.arange(size.length) >= size.length // 2, tokens.shape).astype("int64"),
        "ns_labels": swapped,
        "lm_labels": tokens,
        "loss_mask": hidden.astype("int64"),
    }


def to_global(name: str, values: Any) -> flow.Tensor:
    """Inputs go to the pipeline's first stage, and what the loss needs to its last."""
    placement = distributed.get_layer_placement(-1 if "labels" in name or name == "loss_mask" else 0)
    return flow.tensor(np.ascontiguousarray(values)).to_global(placement, distributed.get_hidden_sbp())


def on_all_ranks(tensor: flow.Tensor) -> Any:
    whole = tensor.to_global(sbp=[flow.sbp.broadcast] * len(tensor.sbp))
    everywhere = flow.placement("cpu", list(range(flow.env.get_world_size())))
    return whole.to_global(everywhere, flow.sbp.broadcast).to_local().numpy()


def main() -> None:
    settings = options(model="gpt2", text="", layers=2, hidden=32, heads=4, length=32, batch=8, steps=30, rate=0.003)
    tensor, pipeline = (int(os.environ.get(f"TRAINYARD_{each}_PARALLEL", 1)) for each in ("TENSOR", "PIPELINE"))
    if settings.heads % tensor or settings.layers % pipeline:
        raise SystemExit("`parallel.tensor` must divide the heads, and `parallel.pipeline` the layers.")
    start_rdma()
    sizes = {"tensor_parallel_size": tensor, "pipeline_parallel_size": pipeline, "pipeline_num_layers": settings.layers}
    distributed.setup_dist_util(DictConfig(sizes))
    if not flow.cuda.is_available():
        LayerNorm.forward = layer_norm

    # Each stage has all copies of the model in turn. LiBai's own get_data_parallel_rank takes them the other way.
    rank = flow.env.get_rank()
    copy = rank // tensor % distributed.get_data_parallel_size()
    text, chance = np.memmap(Path(settings.text or topics.__file__), "uint8", "r"), np.random.default_rng(copy)
    flow.manual_seed(0)
    model, progress = build(settings), Progress(rank)
    optimizer = flow.optim.AdamW(model.parameters(), lr=settings.rate)
    for step in range(1, settings.steps + 1):
        batch = batch_of(text, chance, settings)
        loss: Any = sum(model(**{name: to_global(name, values) for name, values in batch.items()}).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        progress.step(step, on_all_ranks(loss.detach()))
    weights = {name: on_all_ranks(each.detach()) for name, each in model.named_parameters()}
    if rank == 0 and (file := output("weights.npz")):
        np.savez(file, **weights)
    progress.finish(weights.values(), batch.values(), copies=distributed.get_data_parallel_size())


if __name__ == "__main__":
    main()
