"""Working off the agenda: each token enters a node, does what the node is for, and leaves."""

from processes.engine.decisions import WaitKind
from processes.engine.elements import Node
from processes.engine.errors import StepError
from processes.engine.interpreter import events, faults, joins, loops, scopes, tasks
from processes.engine.interpreter.routing import flows_to_take, is_skipped
from processes.engine.interpreter.run import Firing, Move, Run
from processes.engine.interpreter.subscriptions import subscribe
from processes.engine.interpreter.tokens import Token
from processes.engine.interpreter.variables import mapped
from processes.engine.interpreter.waits import short_text
from processes.engine.nodes import (
    Activity,
    Broadcast,
    CallActivity,
    CatchEvent,
    EndEvent,
    ErrorThrow,
    EventGateway,
    InclusiveGateway,
    IntegrationTask,
    ParallelGateway,
    ReceiveTask,
    Subprocess,
    Task,
    Terminate,
    ThrowEvent,
    UserTask,
    WorkerTask,
)

MAX_MOVES = 250_000  # In one step. Passing one node takes two.


def settle(run: Run) -> None:
    """Move tokens until every one of them waits."""
    moves = 0
    while run.agenda:
        token, move = run.agenda.popleft()
        if run.tree.has(token):
            try:
                if (moves := moves + 1) > MAX_MOVES:
                    raise StepError(
                        "STEP_LIMIT", f"The flow made {MAX_MOVES:,} moves without coming to a wait."
                    )
                _make(run, token, move)
            except StepError as error:
                error.node = error.node or token.node
                raise
        if not run.agenda:
            joins.release_inclusive(run)
        if not run.agenda:
            run.agenda.extend(run.afterwards)
            run.afterwards.clear()


def _make(run: Run, token: Token, move: Move | Firing) -> None:
    if isinstance(move, Firing):
        events.catch(run, token, move)
    else:
        _MOVES[move](run, token, run.node(token))


def _enter(run: Run, token: Token, node: Node) -> None:
    run.path[node.id] = None
    if isinstance(node, Activity) and node.loop and not token.item:
        # `async` and skipping apply to each item; boundary events, to the whole.
        loops.begin_loop(run, token, node.loop)
        if token.loop:
            _attach_boundaries(run, token)
    elif node.async_before:
        run.wait(token, WaitKind.ASYNC, node.id).came_by = run.came_by.get(token.id, "")
    else:
        _begin(run, token, node)


def _begin(run: Run, token: Token, node: Node) -> None:
    if is_skipped(node, run.names(token)):
        run.plan(token, Move.FINISH)
        return
    _perform(run, token, node)
    if not token.item and (token.waits or token.holds):
        _attach_boundaries(run, token)


def _perform(run: Run, token: Token, node: Node) -> None:
    match node:
        case UserTask():
            tasks.ask_person(run, token, node)
        case WorkerTask():
            tasks.offer_job(run, token, node)
        case IntegrationTask():
            tasks.call_integration(run, token, node)
        case CallActivity():
            tasks.call_flow(run, token, node)
        case Subprocess():
            scopes.begin_subprocess(run, token, node)
        case CatchEvent() | ReceiveTask():
            subscribe(run, token, node)
        case EventGateway():
            for flow in run.graph.outgoing[node.id]:
                subscribe(run, token, run.graph.nodes[flow.target])
        case ParallelGateway():
            joins.join_parallel(run, token)
        case InclusiveGateway():
            joins.join_inclusive(run, token)
        case EndEvent(result=Terminate() as how):
            scopes.terminate(run, token, how)
        case EndEvent(result=ErrorThrow() as error):
            names = run.names(token)
            faults.raise_error(run, token, short_text(error.code, names), mapped(error.parameters, names))
        case _:
            if isinstance(node, ThrowEvent | EndEvent | Task) and isinstance(node.result, Broadcast):
                events.throw(run, token, node.result)
            run.plan(token, Move.FINISH)


def _attach_boundaries(run: Run, token: Token) -> None:
    for event in run.graph.boundaries[token.node]:
        subscribe(run, token, event)


def _finish(run: Run, token: Token, node: Node) -> None:
    if token.item:
        assert isinstance(node, Activity)
        assert node.loop
        loops.finish_item(run, token, node.loop)
        return
    if token.holds:
        token.variables = {}  # They end with the scope, before its flows are chosen.
    if node.async_after:
        run.wait(token, WaitKind.ASYNC, node.id).leaving = True
    else:
        _leave(run, token, node)


def _leave(run: Run, token: Token, node: Node) -> None:
    flows = flows_to_take(node, run.graph.outgoing[node.id], run.names(token))
    if not flows:
        scopes.end_token(run, token)
        return
    scope = run.tree.parent(token)
    run.tree.remove(token)
    for flow in flows:
        run.path[flow.id] = None
        successor = run.place(flow.target, scope)
        run.came_by[successor.id] = flow.id
        if flow is flows[0]:
            successor.variables = token.variables  # A call's local outputs go on with the token.


_MOVES = {Move.ENTER: _enter, Move.BEGIN: _begin, Move.FINISH: _finish, Move.LEAVE: _leave}
