import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest

import jaxwl
from jaxwl._inputs import to_graph_set
from jaxwl._models.dense import UNIT
from jaxwl._models.ign import IGN
from tests.hard_pairs import BREC_3WL, HEXAGON, ROOK, SHRIKHANDE, TRIANGLES, pair_count
from tests.random_graphs import KINDS, from_matrix, random_graph, relabelled

MODELS = {"ppgn": {"model": "ppgn"}, "2-ign": {"model": "ign"}, "3-ign": {"model": "ign", "order": 3}}


@pytest.fixture(params=MODELS)
def ensemble(request):
    return jaxwl.Ensemble(**MODELS[request.param])


def test_each_model_is_as_strong_as_its_test():
    ppgn, ign2, ign3 = (jaxwl.Ensemble(**settings) for settings in MODELS.values())
    assert [model.distinguishes(HEXAGON, TRIANGLES) for model in (ppgn, ign2, ign3)] == [True, False, True]
    assert not any(model.distinguishes(ROOK, SHRIKHANDE) for model in (ppgn, ign2, ign3))
    assert all(model.distinguishes(nx.empty_graph(2), nx.empty_graph(3)) for model in (ppgn, ign2, ign3))


def test_copies_agree_bit_for_bit_in_any_order_batch_and_padding(ensemble):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, size, KINDS) for size in rng.integers(2, 17, 12)]
    rows = ensemble.embed(graphs)
    assert len(np.unique(rows, axis=0)) == len(graphs)
    # In input order, every copy shares a batch with a larger graph.
    large = random_graph(rng, 33 if ensemble.member.axes == 2 else 16, KINDS)
    mixed = [graph for original in graphs for graph in (large, relabelled(original))]
    padded = [ensemble.apply(batch)[batch.globals["mask"]] for batch in ensemble.pack(mixed)]
    np.testing.assert_array_equal(np.concatenate(padded)[1::2], rows)


@pytest.mark.parametrize("model", ["ppgn", "ign"])
def test_every_kind_of_value_counts(model):
    ensemble = jaxwl.Ensemble(model)
    graph = from_matrix(
        nx.to_numpy_array(HEXAGON) / 2,
        True,
        label=np.zeros(6, int),
        attributes=np.ones((6, 2)),
        mass=np.ones(6) / 6,
    )
    changes = {
        "label": np.arange(6) // 5,
        "attributes": 1 + np.eye(6, 2) / 10,
        "mass": np.arange(7.5, 13) / 60,
    }
    for key, values in changes.items():
        assert ensemble.distinguishes(graph, graph._replace(nodes={**graph.nodes, key: values}))
    assert ensemble.distinguishes(graph, graph._replace(edges={"weight": graph.edges["weight"] + 0.02}))


def test_sums_stay_exact_on_a_large_dense_graph():
    graph = nx.gnp_random_graph(256, 0.9, seed=0)
    for model in ("ppgn", "ign"):
        assert not jaxwl.Ensemble(model, depth=3, members=1).distinguishes(graph, relabelled(graph))


@pytest.mark.parametrize(("order", "side", "bell"), [(2, 4, 15), (3, 6, 203)])
def test_an_ign_layer_spans_all_equivariant_maps(order, side, bell):
    member = IGN(width=1, order=order)
    inputs = jnp.float32(np.random.default_rng(0).integers(-UNIT, UNIT, (1, 12, *[side] * order)))
    zeros = {name: jnp.zeros(shape) for name, shape in member.layer_shapes().items()}
    slopes = jax.jit(
        jax.jacfwd(lambda weights: member.linear(weights, inputs, jnp.full(12, side), jnp.float32(1)))
    )(zeros)
    maps = np.concatenate([np.reshape(slope, (inputs.size, -1)) for slope in slopes.values()], axis=1)
    biases = {2: 2, 3: 5}[order]
    assert maps.shape[1] == np.linalg.matrix_rank(maps / np.linalg.norm(maps, axis=0), 1e-3) == bell + biases


@pytest.mark.parametrize("model", ["ppgn", "ign"])
def test_apply_works_under_jit_vmap_and_grad(model):
    ensemble = jaxwl.Ensemble(model, depth=2, members=2, width=2)
    graphs = [random_graph(np.random.default_rng(seed), 6, KINDS) for seed in range(3)]
    (batch,) = ensemble.pack(graphs)
    stack = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), batch)
    np.testing.assert_array_equal(jax.jit(jax.vmap(ensemble.apply))(stack)[1, :3], ensemble.embed(graphs))

    def loss(attributes, strengths, weights):
        changed = batch._replace(nodes={**batch.nodes, "attributes": attributes}, edges={"weight": strengths})
        return jnp.square(ensemble.apply(changed, weights)).sum()

    slopes = jax.grad(loss, (0, 1, 2))(batch.nodes["attributes"], batch.edges["weight"], ensemble.weights())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))
    assert slopes[0].any() and slopes[1].any() and slopes[2]["read"].any()


def test_products_ask_for_full_precision(ensemble):
    (batch,) = ensemble.pack(random_graph(np.random.default_rng(0), 5, KINDS))
    text = str(jax.make_jaxpr(ensemble.apply)(batch))
    assert text.count("dot_general") == text.count("precision=(Precision.HIGHEST, Precision.HIGHEST)") > 0


def test_saved_ensembles_give_the_same_rows(ensemble, tmp_path):
    ensemble.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(
        jaxwl.Ensemble.load(tmp_path / "model.npz").embed(ROOK), ensemble.embed(ROOK)
    )


def test_node_rows_follow_the_orbits():
    rows = jaxwl.Ensemble("ppgn").embed_nodes([nx.disjoint_union(HEXAGON, TRIANGLES), nx.path_graph(3)])
    orbits = np.repeat([0, 1, 2, 3, 2], [6, 6, 1, 1, 1])
    assert ((rows[:, None] == rows[None]).all(axis=2) == (orbits[:, None] == orbits[None])).all()


def test_varied_sizes_take_few_shapes():
    batches = jaxwl.Ensemble("ppgn").pack([nx.path_graph(size) for size in range(1, 65)])
    assert len({batch.globals["present"].shape for batch in batches}) <= 2


def test_refusals(ensemble):
    limit = ensemble.member.max_nodes
    for call in (ensemble.embed, ensemble.pack):
        with pytest.raises(jaxwl.InputError, match=f"graph 1: .* limit of {limit:,}"):
            call([HEXAGON, nx.empty_graph(limit + 1)])
    with pytest.raises(jaxwl.InputError, match="certified"):
        ensemble.lower_bound(ensemble.embed(HEXAGON))


def test_the_command_line_and_the_readout(cli, tmp_path):
    graphs = [nx.random_regular_graph(3, 12, seed) for seed in range(160)]
    (tmp_path / "cubic.g6").write_bytes(b"".join(nx.to_graph6_bytes(graph, header=False) for graph in graphs))
    assert cli("embed", tmp_path / "cubic.g6", "--model", "ppgn", "-o", tmp_path / "rows.npz").returncode == 0
    ensemble = jaxwl.Ensemble("ppgn")
    np.testing.assert_array_equal(ensemble.load_embeddings(tmp_path / "rows.npz"), ensemble.embed(graphs))
    # No message-passing model can tell cubic graphs apart.
    triangles = np.array([sum(nx.triangles(graph).values()) / 3 for graph in graphs])
    assert (
        jaxwl.GraphRegressor("ppgn").fit(graphs[:120], triangles[:120]).score(graphs[120:], triangles[120:])
        > 0.95
    )


def test_graph8c(data):
    graphs = jaxwl.read(data / "expressivity" / "graph8c.g6")
    classes = jaxwl.wl_classes(graphs)
    rows = jaxwl.Ensemble("ign").embed(graphs)
    assert pair_count(rows) == pair_count(np.column_stack([rows, classes])) == 312
    assert pair_count(jaxwl.Ensemble("ppgn").embed(graphs)) == 0


def test_brec(data):
    graphs, ensemble = (
        to_graph_set(jaxwl.read(data / "expressivity" / "brec.g6")),
        jaxwl.Ensemble("ppgn", seed=12345),
    )
    found = [
        pair for pair in range(400) if ensemble.distinguishes(*(graphs.take([2 * pair + i]) for i in (0, 1)))
    ]
    assert found == BREC_3WL
