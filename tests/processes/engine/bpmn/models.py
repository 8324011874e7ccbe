"""Small models, written as the part that a test is about."""

from processes.engine.bpmn import read_bpmn

NAMESPACES = {
    "": "http://www.omg.org/spec/BPMN/20100524/MODEL",
    ":flowable": "http://flowable.org/bpmn",
    ":activiti": "http://activiti.org/bpmn",
    ":camunda": "http://camunda.org/schema/1.0/bpmn",
    ":zeebe": "http://camunda.org/schema/zeebe/1.0",
    ":waypost": "urn:waypost:bpmn",
    ":editor": "urn:some-editor",
    ":di": "http://www.omg.org/spec/BPMN/20100524/DI",
    ":dc": "http://www.omg.org/spec/DD/20100524/DC",
    ":dd": "http://www.omg.org/spec/DD/20100524/DI",
}
ERRORS = '<error id="e" errorCode="LATE"/><error id="codeless"/>'
DECLARATIONS = '<message id="m" name="paid"/><signal id="s" name="go"/>' + ERRORS
WORKER = 'flowable:type="external-worker" flowable:topic="t"'


def file(content):
    namespaces = " ".join(f'xmlns{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    return f"<definitions {namespaces}>{content}</definitions>".encode()


def model(body, beside=DECLARATIONS):
    return file(f'<process id="p"><startEvent id="start"/>{body}</process>{beside}')


def graph_of(body, beside=DECLARATIONS):
    graphs, findings = read_bpmn(model(body, beside))
    assert findings == []
    return graphs[0]


def node_of(body, beside=DECLARATIONS):
    return graph_of(body, beside).nodes["x"]


def findings_of(body, beside=DECLARATIONS):
    return read_bpmn(model(body, beside))[1]


def element(tag, content="", attributes="", extensions=""):
    extensions = extensions and f"<extensionElements>{extensions}</extensionElements>"
    return f'<{tag} id="x" {attributes}>{extensions}{content}</{tag}>'


def flow(source, target, condition="", id=""):
    condition = condition and f"<conditionExpression>{condition}</conditionExpression>"
    return f'<sequenceFlow id="{id}" sourceRef="{source}" targetRef="{target}">{condition}</sequenceFlow>'


def timer(tag, text):
    return f"<timerEventDefinition><{tag}>{text}</{tag}></timerEventDefinition>"
