import random
from pathlib import Path

import pytest
from lxml import etree

from processes.engine.bpmn import read_bpmn, sketch_bpmn
from processes.engine.findings import Severity
from tests.processes.engine.bpmn.models import model
from tests.processes.engine.bpmn.test_findings import FAULTS, UNSUPPORTED

EXAMPLES = sorted((Path(__file__).parents[4] / "examples" / "goods-receipt").glob("*.bpmn"))


def codes(source):
    return [finding.code for finding in read_bpmn(source)[1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252", "iso-8859-1"])
def test_the_declared_encoding_is_honoured(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\r\n' + model('<task id="x" name="Prüfen"/>').decode()
    assert read_bpmn(text.encode(encoding))[0][0].nodes["x"].name == "Prüfen"


def test_an_entity_is_refused_and_its_file_is_not_read(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("<unclosed>")
    doctype = f'<!DOCTYPE definitions [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'.encode()
    graphs, (finding,) = read_bpmn(doctype + model("<documentation>&e;</documentation>"))
    assert graphs == []
    assert "DOCTYPE" in finding.message


@pytest.mark.parametrize("depth", [70, 5000])
def test_deep_nesting_is_refused(depth):
    assert codes(model("<subProcess>" * depth + "</subProcess>" * depth)) == ["WP-TOO-DEEP"]


@pytest.mark.parametrize(
    ("source", "code"), [(b"", "WP-XML"), (model("<task>"), "WP-XML"), (b"<definitions/>", "WP-NOT-BPMN")]
)
def test_what_is_not_bpmn_gets_one_finding(source, code):
    assert codes(source) == [code]
    assert sketch_bpmn(source) == []


def test_the_goods_receipt_examples_are_clean_and_fully_drawn():
    keys = []
    for path in EXAMPLES:
        (graph,), findings = read_bpmn(path.read_bytes())
        assert findings == []
        assert graph.layout.shapes.keys() == graph.nodes.keys()
        assert graph.layout.waypoints.keys() == {flow.id for flow in graph.flows}
        keys.append(graph.key)
    assert keys == [path.stem for path in EXAMPLES] != []


def test_flowables_own_models_have_no_errors(corpus):
    paths = [path for path in (corpus / "models/flowable").rglob("*") if ".bpmn" in path.name]
    assert paths
    assert [path.name for path in paths if not read_bpmn(path.read_bytes())[0]] == []


def test_each_editors_file_is_valid_or_gets_errors_on_its_own_lines(corpus):
    paths = list((corpus / "models/miwg").rglob("*.bpmn"))
    assert paths
    for source in map(Path.read_bytes, paths):
        graphs, findings = read_bpmn(source)
        assert bool(graphs) != any(finding.severity is Severity.ERROR for finding in findings)
        assert all(b"<" in source.split(b"\n")[finding.line - 1] for finding in findings)
        assert sketch_bpmn(source) or codes(source) == ["WP-NO-PROCESS"]


def mutate(root, donors, chance):
    node, donor = chance.choice(list(root.iter(etree.Element))[1:]), chance.choice(donors)
    value = chance.choice(
        ["", "${", "${a}", "true", "-1", "nan", "x" * 300, node.getparent().get("id", "start")]
    )
    match chance.randrange(6):
        case 0:
            node.getparent().remove(node)
        case 1:
            node.tag = donor.tag
        case 2:
            node.append(etree.fromstring(etree.tostring(donor, with_tail=False)))
        case 3:
            node.attrib.update(donor.attrib)
        case 4:
            node.text = value
        case 5:
            node.set(chance.choice([*node.keys(), "id"]), value)


def test_a_damaged_model_gives_findings_or_a_whole_graph():
    chance = random.Random(1)
    sources = [path.read_bytes() for path in EXAMPLES]
    faulty = [model(case[-2]) for case in FAULTS + UNSUPPORTED]
    donors = [node for source in sources + faulty for node in etree.fromstring(source).iter()]
    for _ in range(400):
        root = etree.fromstring(chance.choice(sources))
        for _ in range(chance.randint(1, 6)):
            mutate(root, donors, chance)
        graphs, findings = read_bpmn(source := etree.tostring(root))
        assert graphs or findings
        for graph in graphs + sketch_bpmn(source):
            assert graph.outgoing.keys() == graph.incoming.keys() == graph.boundaries.keys()
        assert all(graph.initial in graph.nodes for graph in graphs)
