import os
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import networkx as nx
import numpy as np
import optax
import pytest

import jaxwl
from jaxwl import Ensemble, InputError
from jaxwl._device import merging
from jaxwl._device.policy import CPU
from jaxwl._graphs import Signals
from jaxwl._inputs import to_graph_set
from jaxwl._models.codes import sign_codes, spread, unit_inputs
from jaxwl._models.features import Features
from tests.random_graphs import KINDS, random_graph, relabelled, to_matrix

MODELS = [
    {"model": "certified"},
    {"model": "features", "members": 3, "width": 8},
    {"model": "gin", "members": 2, "width": 8},
    {"model": "graphconv", "members": 2, "width": 8, "aggregation": "mean"},
]
every_model = pytest.mark.parametrize("settings", MODELS, ids=lambda settings: settings["model"])


def sample(count, kinds=KINDS, seed=0):
    rng = np.random.default_rng(seed)
    return [random_graph(rng, rng.integers(1, 10), kinds) for _ in range(count)]


def applied(ensemble, graphs):
    return np.concatenate([ensemble.apply(batch)[batch.globals["mask"]] for batch in ensemble.pack(graphs)])


def assert_close(found, expected, share=2e-5):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


@every_model
def test_rows_follow_the_graph_not_its_place(settings):
    ensemble, graphs = Ensemble(**settings), sample(60)
    rows = ensemble.embed(graph for graph in graphs)
    assert rows.shape == (60, ensemble.n_features) and rows.dtype == np.float32
    assert_close(ensemble.embed([relabelled(graph) for graph in graphs[::-1]])[::-1], rows)
    assert_close(ensemble.embed(graphs[7]), rows[7:8])
    assert_close(applied(ensemble, graphs), rows)
    assert ensemble.embed([]).shape == (0, ensemble.n_features)
    assert not any(ensemble.distinguishes(graph, relabelled(graph)) for graph in graphs[:10])
    assert ensemble.distinguishes(graphs[0], graphs[1])


@every_model
def test_apply_is_pure_exact_and_differentiable(settings):
    ensemble = Ensemble(**settings)
    weights = ensemble.weights()
    if ensemble.model == "features":  # its high gains bend too sharply for a finite difference
        weights["log_gain"] = np.full(3, -2, np.float32)
    batch = next(ensemble.pack(sample(5)))
    probe = np.random.default_rng(0).normal(size=(5, ensemble.n_features)).astype(np.float32)

    def objective(scale):
        nodes = batch.nodes | {"attributes": batch.nodes["attributes"] * scale[0]}
        edges = {"weight": batch.edges["weight"] * scale[1]}
        return (ensemble.apply(batch._replace(nodes=nodes, edges=edges), weights)[:5] * probe).sum()

    assert np.isfinite(ensemble.apply(batch)).all()
    assert np.array_equal(jraph.get_graph_padding_mask(batch), batch.globals["mask"])
    point, steps = np.float32([0.9, 0.9]), 1e-3 * np.eye(2, dtype=np.float32)
    values = jax.jit(jax.vmap(objective))(np.r_[point + steps, point - steps])
    assert_close(jax.jit(jax.grad(objective))(point), (values[:2] - values[2:]) / 2e-3, 0.05)
    text = str(jax.make_jaxpr(ensemble.apply)(batch))
    assert 0 < text.count("dot_general") == text.count("precision=(Precision.HIGHEST, Precision.HIGHEST)")


def test_gradient_through_the_fast_sort():
    ensemble = Ensemble()
    batch = next(ensemble.pack(sample(5, ("weight",))))

    def density(weights):  # member 0 is the degree, and its block sums to the mean
        return ensemble.apply(batch._replace(edges={"weight": weights}))[0, :85].sum() * 12**0.5

    found = jax.jit(jax.grad(density))(batch.edges["weight"])
    assert_close(found, (np.arange(len(found)) < batch.n_edge[0]) / batch.n_node[0] ** 2)


@every_model
def test_save_and_load(settings, tmp_path):
    ensemble, graphs = Ensemble(seed=5, **settings), sample(4)
    ensemble = jax.tree.map(lambda stack: stack / 2, ensemble)  # the file must hold more than the seed
    ensemble.save(tmp_path / "ensemble.npz")
    loaded = Ensemble.load(tmp_path / "ensemble.npz")
    assert loaded.fingerprint() == ensemble.fingerprint() != Ensemble(seed=5, **settings).fingerprint()
    assert_close(loaded.embed(graphs), ensemble.embed(graphs))


def test_stored_rows_are_refused_by_other_ensembles(tmp_path):
    path, rows = tmp_path / "rows.npz", Ensemble().embed(nx.path_graph(3))
    Ensemble().save_embeddings(path, rows, signals=Signals())
    assert np.array_equal(Ensemble().load_embeddings(path), rows)
    assert Ensemble().fingerprint() != Ensemble().fingerprint(Signals(labels=True))
    for other in (Ensemble(seed=1), Ensemble(depth=2)):
        with pytest.raises(InputError, match=r"rows\.npz: made by another ensemble"):
            other.load_embeddings(path)
    with pytest.raises(InputError, match="embeddings file, where ensemble was expected"):
        Ensemble.load(path)


def test_label_codes_are_part_of_the_stored_format():
    assert sign_codes(jnp.array([7]), 6).tolist() == [[-1, -1, -1, 1, -1, 1]]
    assert spread(jnp.array([7, -1]), 3).tolist() == [0.2226409912109375, -0.7212982177734375]
    assert Ensemble().fingerprint() == "2e2138403aae8c361e6b98176a5db0e3"


@pytest.mark.parametrize(
    ("model", "checksum"),
    [
        ("certified", 2.5741),
        ("features", 16348.5),
        ("gin", 12.036),
        ("graphconv", 13.3948),
        ("ign", 5.74868),
        ("ppgn", 7.5344),
    ],
)
def test_rows_are_part_of_the_stored_format(model, checksum):
    """Users compare new rows with stored ones, so a change here needs a new format version and a migration."""
    row = Ensemble(model).embed(jaxwl.as_graphs(nx.karate_club_graph(), label="club", weight=False))[0]
    assert row @ np.linspace(1, 2, len(row)) == pytest.approx(checksum, rel=2e-5)


def test_varied_sizes_take_few_shapes():
    rng = np.random.default_rng(0)
    graphs = [nx.path_graph(int(size)) for size in 2 ** rng.uniform(0, 9, 400)] + [nx.star_graph(70_000)]
    batches = list(Ensemble().pack(graphs))
    assert len({(len(batch.nodes["graph"]), len(batch.senders), len(batch.n_node)) for batch in batches}) <= 2
    sizes = np.concatenate([batch.n_node[batch.globals["mask"]] for batch in batches])
    assert sizes.tolist() == [len(graph) for graph in graphs]


def test_new_inputs_of_like_size_need_no_new_shape():
    network, shapes = Ensemble("features", members=2)._network, set()
    for seed in range(8):
        graphs = to_graph_set(
            [nx.random_labeled_tree(20 + at % 9, seed=at + 999 * seed) for at in range(150 + 9 * seed)]
        )
        for job in network.jobs(graphs, CPU):
            shapes.add(tuple(map(np.shape, jax.tree.leaves(job.batch()))))
    assert len(shapes) <= 2


def test_trees_across_blocks_and_parts(monkeypatch):
    graphs = [nx.gnm_random_graph(40, 60, seed=seed) for seed in range(150)] + [nx.star_graph(3000)]
    graphs = jaxwl.as_graphs(graphs)
    graphs = graphs._replace(edges={"label": (graphs.senders + graphs.receivers) % 3})
    ensemble = Ensemble("features", members=2, width=8, depth=2)
    monkeypatch.setattr(merging, "_PART_NODES", 4096)
    rows = ensemble.embed(graphs)
    assert_close(rows, applied(ensemble, graphs), 1e-3)
    assert np.abs(rows - ensemble.embed(graphs._replace(edges=None))).max() > 0.1


@pytest.mark.parametrize(
    ("model", "aggregation"), [("gin", "normalized"), ("gin", "sum"), ("graphconv", "mean")]
)
def test_classic_models_match_their_dense_formulas(model, aggregation):
    ensemble, graphs = (
        Ensemble(model, members=1, width=8, depth=2, aggregation=aggregation),
        sample(6, ("label",)),
    )
    w = {name: stack[0].astype(float) for name, stack in ensemble.weights().items()}
    for graph, row in zip(graphs, ensemble.embed(graphs), strict=True):
        a, h = to_matrix(graph), np.asarray(unit_inputs(graph.nodes))
        a = {"normalized": a / len(a), "sum": a, "mean": a / np.maximum(a.sum(1, keepdims=True), 1)}[
            aggregation
        ]
        for t in (1, 2):
            if model == "gin":
                h = ((h + a @ h) @ w[f"inner{t}"] + w[f"inner{t}_bias"]).clip(0)
                h = (h @ w[f"outer{t}"] + w[f"outer{t}_bias"]).clip(0)
            else:
                h = (h @ w[f"own{t}"] + a @ h @ w[f"neighbors{t}"] + w[f"neighbors{t}_bias"]).clip(0)
        assert_close(row, h.sum(0) if aggregation == "sum" else h.mean(0))


def test_a_member_trains_as_a_flax_module():
    ensemble = Ensemble("gin", width=8, depth=1, aggregation="sum")
    member, batch = ensemble.member, next(ensemble.pack(sample(20, ())))
    optimizer = optax.adam(0.02)

    @jax.jit
    def train(key):
        def loss(params):
            errors = member.apply(params, batch).mean(axis=1) - batch.n_edge
            return jnp.square(errors * batch.globals["mask"]).sum()

        def step(state, _):
            value, gradient = jax.value_and_grad(loss)(state[0])
            updates, memory = optimizer.update(gradient, state[1])
            return (optax.apply_updates(state[0], updates), memory), value

        params = member.init(key, batch)
        return jax.lax.scan(step, (params, optimizer.init(params)), length=60)[1]

    losses = train(jax.random.key(0))
    assert losses[-1] < losses[0] / 20


class SummedAttributes(nn.Module):
    @nn.compact
    def __call__(self, batch):
        states = nn.tanh(nn.Dense(4)(batch.nodes["attributes"]))
        return jax.ops.segment_sum(states, batch.nodes["graph"], len(batch.n_node))


def test_a_custom_module(tmp_path):
    ensemble, graphs = Ensemble(SummedAttributes(), members=3), sample(5, ("attributes",))
    rows = ensemble.embed(graphs)
    kernels = ensemble.weights(Signals(attribute_width=2))["Dense_0"]["kernel"]
    assert_close(rows[0], np.tanh(graphs[0].nodes["attributes"] @ kernels).sum(axis=1).ravel())
    assert ensemble.n_features == 12 and not ensemble.distinguishes(graphs[0], relabelled(graphs[0]))
    ensemble.save(tmp_path / "custom.npz")
    assert_close(Ensemble.load(tmp_path / "custom.npz", module=SummedAttributes()).embed(graphs), rows)
    with pytest.raises(InputError, match="custom SummedAttributes; pass one as module="):
        Ensemble.load(tmp_path / "custom.npz")


def test_features_keep_their_tolerance_at_the_greatest_depth():
    ensemble, graph = (
        Ensemble("features", depth=5),
        random_graph(np.random.default_rng(0), 30, ("mass", "weight")),
    )
    masses = graph.nodes["mass"] * (1 + 1e-13 * np.arange(30))
    copy = relabelled(graph._replace(nodes={"mass": masses / masses.sum()}))
    assert_close(ensemble.embed(copy), ensemble.embed(graph), 2e-3)
    assert not ensemble.distinguishes(graph, copy)


@pytest.mark.filterwarnings("ignore:overflow")
def test_rows_that_overflow_are_refused():
    graphs = jaxwl.as_graphs([np.ones((2, 2)), np.full((2, 2), 1e300)], weight=True)
    with pytest.raises(InputError, match="graph 1: its row overflows"):
        Ensemble("features", members=1, depth=1).embed(graphs)


def test_a_stored_ensemble_may_be_deeper_than_a_new_one(monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(Features, "stable_depth", None)
        deep = Ensemble("features", depth=12, members=1)
    assert Ensemble.from_record(*deep.record()).fingerprint() == deep.fingerprint()


def test_features_match_1_wl_on_graph8c(data):
    graphs = jaxwl.read(data / "expressivity" / "graph8c.g6")
    rows = Ensemble("features", depth=5, members=6, width=16).embed(graphs)
    colors = np.sort(jaxwl.wl_colors(graphs, depth=5).reshape(-1, 8), axis=1)
    _, firsts, classes = np.unique(colors, axis=0, return_index=True, return_inverse=True)
    assert_close(rows, rows[firsts][classes], 1e-3)
    assert len(np.unique(rows[firsts].round(3), axis=0)) == len(firsts) == 10_897


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "gcn"}, "model must be one of certified"),
        ({"depth": "stable"}, "depth must be an integer"),
        ({"model": "features", "depth": 12}, "past 5 the model 'features' amplifies rounding"),
        ({"members": 0}, "members must be an integer of at least 1"),
        ({"width": 10**9}, "above the limit"),
        ({"model": "gin", "members": 4096, "width": 8192}, "weights are more than the limit"),
        ({"order": 2}, "has no setting 'order'"),
        ({"model": "gin", "aggregation": "max"}, "aggregation must be one of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Ensemble(**settings).weights()


SHARDED = """
import sys, jax, networkx as nx, numpy as np
before = dict(jax.config.values)
import jaxwl
graphs = [nx.gnm_random_graph(30, 40, seed=seed) for seed in range(1200)]
for ensemble in (jaxwl.Ensemble(), jaxwl.Ensemble("gin", members=1, width=8, depth=2)):
    rows = ensemble.embed(graphs)
    with jax.default_device(jax.devices()[1]):
        np.testing.assert_allclose(rows, ensemble.embed(graphs), atol=1e-6)
assert all(jax.config.values[name] == value for name, value in before.items())
print(jax.device_count())
"""


def test_several_devices_give_the_rows_of_one():
    env = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    done = subprocess.run([sys.executable, "-c", SHARDED], env=env, capture_output=True, text=True)
    assert done.stdout == "3\n", done.stderr
