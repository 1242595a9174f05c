"""Each option that an error suggests works on the file that raised it."""

import re

import pytest
import typer

from jaxwl import InputError
from jaxwl._cli.inputs import with_input_options
from jaxwl._readers import Report, read_graphs
from tests.files import write

pytestmark = pytest.mark.filterwarnings("ignore::jaxwl._core.errors.InputWarning")
PAW = "0,1\n1,2\n2,0\n2,3\n3,4\n"


@with_input_options
def _load(path: str, *, inputs):
    FOUND.append(read_graphs(path, inputs, Report()))


FOUND = []
(_app := typer.Typer()).command()(_load)
COMMAND = typer.main.get_command(_app)


def sizes(path, flags):
    COMMAND.main([str(path), *flags.split()], standalone_mode=False)
    return FOUND.pop().sizes.tolist()


ENDS = "--columns source,target"


@pytest.mark.parametrize(
    ("name", "text", "flags", "hints"),
    [
        (
            "a.edges",
            "1,2,1,1500000000\n2,3,1,1500000060\n",
            "",
            {ENDS: [3], "--columns graph,source,target": [2, 2], "--columns source,target,weight": [3]},
        ),
        ("a.csv", "source,target,network\n0,1,a\n1,2,b\n", "", {"--id-column 3": [2, 2], ENDS: [3]}),
        (
            "a.csv",
            "film,From Node,To Node\n7,0,1\n7,1,2\n8,2,3\n",
            "",
            {"--id-column 1": [3, 2], "--columns fromnode,tonode": [4]},
        ),
        ("a.csv", "Id,Label\n1,Ann\n2,Bo\n", "", {ENDS: [4]}),
        ("a.csv", "boss,worker\n1,2\n1,3\n", "", {"--columns boss,worker": [3]}),
        ("a.csv", "actor,partner,film\n1,2,5\n1,3,5\n", "", {ENDS: [3], "--smiles-column": None}),
        ("a.csv", "person,friend\nann,bob\nbob,cyd\n", "", {ENDS: [5], "--columns person,friend": [3]}),
        (
            "a.csv",
            "compound,y\nCCO,1\nc1ccccc1,0\n",
            "",
            {"--smiles-column 1": [3, 6], "--columns compound,y": [4]},
        ),
        ("a.csv", "CCO,1\nc1ccccc1,0\n", "", {"--smiles-column 1": [3, 6], ENDS: [4]}),
        ("a.txt", "CCO ethanol\nCCN amine\n", "", {"--smiles-column 1": [3, 3], ENDS: [4]}),
        ("a.csv", ",0,1\n0,1,2\n1,2,3\n2,3,5\n", "", {"--columns 0,1": [4]}),
        ("a.csv", "a,0.5\nb,0.7\n", "", {ENDS: [4]}),
        ("a.csv", PAW + "Total,5\n", "", {ENDS: [7]}),
        (
            "a.csv",
            "weight,src,dst\n" + "1," + PAW.replace("\n", "\n1,") + "Total,5\n",
            "",
            {"--columns src,dst": [7]},
        ),
        ("a.csv", "5,5\n" + PAW, "", {ENDS: [6]}),
        ("a.csv", PAW + "#N/A,4\n", "", {ENDS: [6]}),
        ("a.txt", "#rain ann\nann bo\nbo cy\n", "", {ENDS: [3]}),
        ("a.txt", "a,b c\na,b d\nd e,f\n", "", {"--separator comma": [5], "--separator space": [4]}),
        ("a.csv", "u;v;weight\n0;1;0,5\n", "", {"--decimal-comma": [2]}),
        ("a.csv", "u,v,weight\n0,1,heavy\n", "", {"--no-weight": [2]}),
        ("a.csv", "u,v,weight\n0,1,-1\n", "", {"--no-weight": [2]}),
        ("a.csv", "u,v,weight\n0,1,0.5\n1,0,1\n", "", {"--symmetrize": [2], "--no-weight": [2]}),
        ("a.csv", "smiles;y\nCCO;0,5\nCCN;1.234,5\n", "--target y", {"--decimal-comma": [3, 3]}),
        ("a.csv", "smiles,y\nCCO,1\nC1,2\n", "", {"--skip-invalid": [3]}),
        ("a.csv", "reactant smiles,product smiles\nCC,CCO\n", "", {"--smiles-column 1": [2]}),
        (
            "a.mtx",
            "%MatrixMarket matrix coordinate real symmetric\n4 4 1\n2 1 0.5\n",
            "--input-format edges",
            {"--input-format mtx": [4]},
        ),
        ("a.csv", "0,1,0\n0,0,1\n0,0,0\n", "", {"--symmetrize": [3]}),
        ("a.net", "*Vertices 3\n*Arcs\n1 2\n", "", {"--symmetrize": [3]}),
    ],
)
def test_hints(tmp_path, name, text, flags, hints):
    path = write(tmp_path / name, text)
    with pytest.raises(InputError) as raised:
        sizes(path, flags)
    given = re.findall(r"--[a-z-]+(?: (?:\w+(?:,\w+)+|[0-9]+|comma|space|mtx))?", str(raised.value))
    assert given == list(hints)
    for hint, expected in hints.items():
        assert expected is None or sizes(path, f"{flags} {hint}") == expected


@pytest.mark.parametrize(
    ("text", "hint", "edited", "expected"),
    [
        ("The paw graph\n0 1\n1 2\n", "start a title with #", "#The paw graph\n0 1\n1 2\n", [3]),
        ("u,v\n0,1\nthe end\n", "with # and a space", "u,v\n0,1\n# the end\n", [2]),
        ("#rain ann\nann bo\n", "add a header", "source target\n#rain ann\nann bo\n", [3]),
        ("made,today\nsmiles,y\nCC,1\n", "start a title with #", "#made,today\nsmiles,y\nCC,1\n", [2]),
    ],
)
def test_hints_to_edit_the_file(tmp_path, text, hint, edited, expected):
    with pytest.raises(InputError, match=hint):
        sizes(write(tmp_path / "a.txt", text), "")
    assert sizes(write(tmp_path / "a.txt", edited), "") == expected


@pytest.mark.parametrize("text", ["0 1 3.5\n", "u,v,Weight\n0,1,3.5\n", "a b {'weight': 3.5}\n"])
def test_hints_on_large_weights(tmp_path, text):
    with pytest.raises(InputError, match=r"--weight-scale .* --weight NAME .* --no-weight"):
        sizes(path := write(tmp_path / "a.txt", text), "")
    for flags in ("--weight-scale 0.1", "--weight weight", "--no-weight"):
        assert sizes(path, flags) == [2]


def test_hints_on_the_format(tmp_path):
    write(tmp_path / "S_graph_labels.txt", "1\n")
    for name, text, form in (
        ("S_A.txt", "1, 2\n", "edges"),
        ("a.txt", "CC\nCC\n", "smiles"),
        ("a", "A_\n", "graph6"),
    ):
        with pytest.raises(InputError, match="--input-format"):
            sizes(path := write(tmp_path / name, text), "")
        assert set(sizes(path, f"--input-format {form}")) == {2}
