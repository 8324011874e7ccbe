from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from lxml import etree

from tests.orchestrator.diagrams.pictures import bpmn, nodes_in


@pytest.fixture
def flow_draw(tmp_path):
    def run(name, source, *options):
        (tmp_path / name).write_text(source, "utf-8")
        call_command("flow", "draw", str(tmp_path / name), *options, stdout=(out := StringIO()))
        return etree.fromstring(out.getvalue().encode("ascii"))

    return run


def test_a_model_with_errors_is_drawn_with_its_stylesheet(flow_draw):
    picture = flow_draw("a.bpmn", bpmn('<complexGateway id="g" name="Größe"/>'))
    assert "--diagram-ink" in picture.findtext("{*}style")
    assert "Größe" in nodes_in(picture)["g"].itertext()


def test_a_file_with_several_flows_needs_a_choice(flow_draw):
    source = bpmn('<task id="a"/></process><process id="q"><task id="b"/>')
    with pytest.raises(CommandError, match="The file holds: p, q"):
        flow_draw("two.bpmn", source)
    assert list(nodes_in(flow_draw("two.bpmn", source, "--flow", "q"))) == ["b"]


@pytest.mark.parametrize("name", ["a.yaml", "a.bpmn", "a.txt"])
def test_a_file_with_nothing_to_draw_gives_its_findings(flow_draw, name):
    with pytest.raises(CommandError, match=f"{name}:1: error WP-"):
        flow_draw(name, "nonsense")
