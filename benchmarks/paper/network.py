"""The networks and the head that the authors ran. They differ from the MPNN of the paper's section 2."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph

DEPTH = 3


def linear(inputs: jax.Array, width: int, *, bias: bool = True) -> jax.Array:
    """A dense layer with PyTorch's initialisation."""
    limit = inputs.shape[-1] ** -0.5

    def uniform(key: jax.Array, shape: tuple[int, ...], dtype: type) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return nn.Dense(width, use_bias=bias, kernel_init=uniform, bias_init=uniform)(inputs)


class BatchNorm(nn.Module):
    """PyTorch's batch normalisation, for rows that each stand for `counts` nodes."""

    momentum: float = 0.1
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, states: jax.Array, counts: jax.Array, training: bool) -> jax.Array:
        width, total = states.shape[1], counts.sum()
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, width)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, width)
        mean, variance = running_mean.value, running_variance.value
        if training:
            mean = counts @ states / total
            variance = counts @ jnp.square(states - mean[None]) / total
            running_mean.value += self.momentum * (mean - running_mean.value)
            running_variance.value += self.momentum * (
                variance * total / (total - 1) - running_variance.value
            )
        scale = self.param("scale", nn.initializers.ones, width) * jax.lax.rsqrt(variance + self.epsilon)
        return (states - mean[None]) * scale[None] + self.param("bias", nn.initializers.zeros, width)[None]


class Network(nn.Module):
    """A row for each graph of a batch.

    A GIN layer is linear, ReLU, linear, ReLU and batch normalisation of the node plus its neighbours. A
    GraphConv layer is linear in the node and in its neighbours, with no activation.

    Args:
        aggregation: "normalized" divides each layer's output by n, and pools the mean. "sum" pools the sum.
            "mean" takes the mean of the neighbours, and pools the mean.
        batch_norm: for ablations; whether GIN has it.
        divide_sums: for ablations; divide the neighbours' sum by n and not the output, as section 2 does.
    """

    model: Literal["gin", "graphconv"]
    width: int
    aggregation: Literal["normalized", "sum", "mean"] = "normalized"
    depth: int = DEPTH
    batch_norm: bool = True
    divide_sums: bool = False

    @property
    def follows_data(self) -> bool:
        """Whether a graph's row changes in training even if the parameters are frozen."""
        return self.model == "gin" and self.batch_norm

    @nn.compact
    def __call__(self, batch: jraph.GraphsTuple, training: bool = False) -> jax.Array:
        states, counts = batch.nodes["inputs"], batch.nodes["count"]
        graph_of = jnp.repeat(jnp.arange(len(batch.n_node)), batch.n_node, total_repeat_length=len(states))
        shares = 1 / jnp.maximum(batch.globals["size"], 1)[graph_of, None]
        degrees = jraph.segment_sum(batch.edges, batch.receivers, len(states))[:, None]
        for index in range(self.depth):
            messages = states[batch.senders] * batch.edges[:, None]
            summed = jraph.segment_sum(messages, batch.receivers, len(states), indices_are_sorted=True)
            if self.aggregation == "mean":
                summed /= jnp.maximum(degrees, 1)
            elif self.divide_sums:
                summed *= shares
            if self.model == "gin":
                states = (1 + self.param(f"epsilon{index}", nn.initializers.zeros, ())) * states + summed
                states = nn.relu(linear(nn.relu(linear(states, self.width)), self.width))
                if self.batch_norm:
                    states = BatchNorm()(states, counts, training)
            else:
                states = linear(states, self.width, bias=False) + linear(summed, self.width)
            if self.aggregation == "normalized" and not self.divide_sums:
                states *= shares
        weights = counts[:, None] * (1 if self.aggregation == "sum" else shares)
        return jraph.segment_sum(states * weights, graph_of, len(batch.n_node), indices_are_sorted=True)


class Head(nn.Module):
    """Linear, ReLU, dropout and linear."""

    class_count: int

    @nn.compact
    def __call__(self, rows: jax.Array, training: bool = False) -> jax.Array:
        hidden = nn.Dropout(0.5, deterministic=not training)(nn.relu(linear(rows, rows.shape[1])))
        return linear(hidden, self.class_count)
