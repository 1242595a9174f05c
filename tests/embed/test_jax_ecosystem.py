"""Ensembles among jraph's batches and JAX's transformations, under the policies of both kinds of device."""

import multiprocessing
import pickle
import sys

import jax
import jax.numpy as jnp
import jraph
import networkx as nx
import numpy as np
import pytest

import jaxwl
from jaxwl import Ensemble, InputError
from jaxwl._core.storage import load_record, save_record
from jaxwl._device import executor, policy
from jaxwl._models import MODELS
from tests.embed.test_ensemble import SummedAttributes, assert_close, sample

every_model = pytest.mark.parametrize("model", MODELS)


def small(model):
    return Ensemble(
        model, depth=2, members=None if MODELS[model].default_members == 1 else 2, width=WIDTHS.get(model, 16)
    )


WIDTHS = {"ign": 2, "ppgn": 2, "simplex": None}


def padded(graphs, n_node=16, n_edge=160, n_graph=4):
    return jraph.pad_with_graphs(jraph.batch_np(graphs), n_node, n_edge, n_graph)


@every_model
def test_a_traced_padded_batch_gives_the_rows_of_embed(model):
    ensemble, graphs = small(model), sample(2, seed=2)
    batch = padded(graphs, n_graph=5)
    rows = jax.jit(Ensemble.apply)(ensemble, batch)
    assert rows.shape == (5, ensemble.n_features) and np.isfinite(rows).all()
    assert_close(rows[:2], ensemble.embed(graphs), 1e-4)


@every_model
def test_a_member_is_a_flax_module(model):
    member, batch = small(model).member, padded(sample(2, ("label",), seed=2))
    params = jax.eval_shape(member.init, jax.random.key(0), batch)
    assert jax.tree.map(lambda x: x.shape, params["params"]) == jax.tree.map(
        lambda x: x.shape[1:], small(model).weights()
    )
    assert jax.eval_shape(member.apply, params, batch).shape[0] == 4


@pytest.mark.parametrize("model", ["certified", "features"])
def test_a_traced_batch_needs_no_node_values(model):
    ensemble, graphs = small(model), [*sample(4, ("weight",)), nx.empty_graph(300), nx.path_graph(3)]
    batch = padded([jaxwl.as_graphs(graphs)], n_node=512, n_edge=200, n_graph=8)
    assert not batch.nodes
    assert_close(jax.jit(ensemble.apply)(batch)[:6], ensemble.embed(graphs), 1e-4)


def test_bare_signals_and_dynamic_batches():
    ensemble = small("gin")
    for key in ("label", "attributes"):
        graphs = [graph._replace(nodes=graph.nodes[key], edges=None) for graph in sample(6, (key,))]
        batches = jraph.dynamically_batch(iter(graphs), n_node=24, n_edge=128, n_graph=4)
        rows = [ensemble.apply(batch)[jraph.get_graph_padding_mask(batch)] for batch in batches]
        assert_close(np.concatenate(rows), ensemble.embed(graphs))
    edgeless = jaxwl.as_graphs(nx.empty_graph(3))
    assert_close(jax.jit(ensemble.apply)(edgeless), ensemble.embed(edgeless))
    with pytest.raises(InputError, match="unknown key 'x'"):
        ensemble.apply(edgeless._replace(nodes={"x": np.ones(3)}))
    with pytest.raises(InputError, match="unpad_with_graphs"):
        ensemble.embed(padded(graphs, n_node=99, n_edge=400, n_graph=9))


def test_padding_that_would_overflow_stays_out_of_rows_and_gradients():
    ensemble = Ensemble("graphconv", depth=16, members=1, width=4, aggregation="sum")
    batch = padded(sample(2, ("attributes",)), n_node=24, n_edge=4000)
    value, slopes = jax.jit(jax.value_and_grad(lambda e: e.apply(batch).sum()))(ensemble)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((value, slopes)))


def test_a_custom_module_sees_a_plain_batch_as_a_packed_one():
    ensemble, graphs = Ensemble(SummedAttributes(), members=3), sample(3, ("attributes",))
    assert_close(jax.jit(ensemble.apply)(jraph.batch(graphs)), ensemble.embed(graphs))
    assert ensemble.depth is None
    assert_close(pickle.loads(pickle.dumps(ensemble)).embed(graphs), ensemble.embed(graphs))


@every_model
def test_the_choices_for_an_accelerator_give_the_same_rows(model, monkeypatch):
    ensemble, graphs = small(model), sample(3, ("weight",) if model != "certified" else ("mass",))
    expected = ensemble.embed(graphs)
    monkeypatch.delitem(policy.POLICIES, "cpu")
    assert policy.current_policy() is policy.ACCELERATOR
    assert_close(ensemble.embed(graphs), expected, 1e-4)


@pytest.mark.parametrize("settings", [{}, {"model": "features", "members": 4, "width": 256, "depth": 1}])
def test_an_accelerator_hands_back_only_real_rows(settings, monkeypatch):
    ensemble, graphs = Ensemble(**settings), jaxwl.as_graphs(sample(70, ()))
    expected, fetched, first_rows = ensemble.embed(graphs), [], executor._first_rows
    monkeypatch.delitem(policy.POLICIES, "cpu")
    monkeypatch.setattr(executor, "_first_rows", lambda *given: fetched.extend(x := first_rows(*given)) or x)
    assert_close(ensemble.embed(graphs), expected, 1e-4)
    assert sum(map(len, fetched)) == 70
    rows = ensemble.embed(jax.device_put(graphs), on_device=True)
    assert isinstance(rows, jax.Array)
    assert_close(rows, expected, 1e-4)


def test_rows_left_on_the_device_keep_their_order():
    ensemble, graphs = small("ppgn"), sample(3, ("weight",))
    assert np.array_equal(ensemble.embed(graphs, on_device=True), ensemble(graphs))


def test_pack_takes_chosen_sizes():
    graphs = sample(20, ())
    for sizes in ({"n_node": 30, "n_edge": 100, "n_graph": 4}, {"n_graph": 9}):
        batches = list(Ensemble().pack(graphs, **sizes))
        for batch in batches:
            found = {"n_node": batch.n_node.sum(), "n_edge": batch.n_edge.sum(), "n_graph": len(batch.n_node)}
            assert sizes.items() <= found.items()
            assert np.array_equal(jraph.get_graph_padding_mask(batch), batch.globals["mask"])
        positions = np.concatenate([batch.globals["position"][batch.globals["mask"]] for batch in batches])
        assert positions.tolist() == list(range(20))
    with pytest.raises(InputError, match="n_node is 5, but the largest graph needs 10"):
        Ensemble().pack(graphs, n_node=5)


@pytest.mark.parametrize("model", ["certified", "gin"])
def test_the_bound_is_a_loss(model):
    ensemble, graphs = small(model), sample(2, ("weight",), seed=2)
    batch, rows = jaxwl.as_graphs(graphs), ensemble.embed(graphs)
    expected = ensemble.lower_bound(rows)
    traced = jax.jit(jax.vmap(ensemble.lower_bound, (0, None)))(rows, rows)[:, 0]
    assert_close(traced, expected)
    assert (traced <= jaxwl.pairwise_distances(graphs, depth=2)).all() and not traced.diagonal().any()

    @jax.jit
    @jax.value_and_grad
    def loss(scale):
        rows = ensemble.apply(batch._replace(edges={"weight": scale * batch.edges["weight"]}))
        return ensemble.lower_bound(rows).sum()

    assert_close(loss(0.9)[1], (loss(0.91)[0] - loss(0.89)[0]) / 0.02, 0.05)


def test_a_traced_bound_between_other_kinds_of_signal_is_nan():
    rows = [Ensemble().embed(sample(1, kinds)) for kinds in ((), ("label",))]
    assert np.isnan(jax.jit(Ensemble().lower_bound)(*rows)).all()


def test_keys_and_pytrees():
    ensemble = Ensemble("gin", seed=7, width=4)
    for same in (
        Ensemble("gin", seed=jax.random.key(7), width=4),
        Ensemble("gin", seed=jax.random.PRNGKey(7), width=4),
        jax.device_put(ensemble),
        pickle.loads(pickle.dumps(ensemble)),
    ):
        assert same.fingerprint() == ensemble.fingerprint()
    keys = jax.random.split(jax.random.key(0))
    stacked = jax.jit(jax.vmap(lambda key: Ensemble("gin", seed=key, width=4)))(keys).weights()["inner1"]
    assert np.array_equal(stacked[1], Ensemble("gin", seed=keys[1], width=4).weights()["inner1"])
    assert not np.array_equal(*stacked)


def test_weights_that_void_the_proof_are_refused(tmp_path):
    ensemble, path = Ensemble(), tmp_path / "ensemble.npz"
    with pytest.raises(ValueError, match="read-only"):
        ensemble.weights()["gate"][:] = 9
    ensemble.weights()["gate"] = jnp.full(12, 9.0)
    ensemble.save(path)
    assert pickle.loads(pickle.dumps(Ensemble.load(path))).fingerprint() == Ensemble().fingerprint()
    header, arrays = load_record(path, "ensemble")
    save_record(path, "ensemble", header, arrays | {"weights0/gate": np.full(12, 9, "f4")}, overwrite=True)
    with pytest.raises(InputError, match=r"ensemble\.npz: the weights 'gate' lie outside \[0, 1\]"):
        Ensemble.load(path)
    with pytest.raises(InputError, match="lie outside"):
        jax.tree.map(lambda stack: 9 * stack, ensemble).embed(nx.path_graph(3))


def _embed_in_child():
    with pytest.raises(RuntimeError, match="spawn"):
        Ensemble().embed(nx.path_graph(3))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error_in_place_of_a_hang():
    Ensemble().embed(nx.path_graph(3))
    (child := multiprocessing.get_context("fork").Process(target=_embed_in_child, daemon=True)).start()
    child.join(30)
    assert child.exitcode == 0
