import pytest

from orchestrator.diagrams.notation import lines_of
from orchestrator.diagrams.tracing import trace
from processes.engine.bpmn import sketch_bpmn
from tests.orchestrator.diagrams.pictures import drawn, flaws_in_arrangement, nodes_in, without_coordinates


@pytest.fixture(scope="module")
def graphs(corpus):
    paths = sorted(path for path in (corpus / "models").rglob("*") if path.suffix in (".xml", ".bpmn"))
    found = [(path, graph) for path in paths for graph in sketch_bpmn(path.read_bytes())]
    assert found
    return found


def test_every_node_is_drawn_unless_a_collapsed_subprocess_holds_it(graphs):
    for path, graph in graphs:
        collapsed = graph.layout.collapsed
        seen = {id for id, node in graph.nodes.items() if collapsed.isdisjoint(graph.outwards(node.parent))}
        assert nodes_in(drawn(graph)).keys() == seen, path


def test_every_model_with_coordinates_keeps_them(graphs):
    assert [path for path, graph in graphs if graph.layout.shapes and not trace(graph, lines_of(graph))] == []


def test_every_model_is_laid_out_cleanly_without_its_coordinates(graphs):
    for path, graph in graphs:
        bare = without_coordinates(graph)
        assert nodes_in(drawn(bare)).keys() == graph.nodes.keys(), path
        assert flaws_in_arrangement(bare) == [], path
