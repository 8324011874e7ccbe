"""Activities that hand work to someone else: a person, a worker, an integration or a child request."""

from collections.abc import Iterator, Sequence

from messaging.codec import Data, Json
from processes.engine.actors import Audience, Role
from processes.engine.decisions import Child, Command, WaitKind
from processes.engine.errors import StepError
from processes.engine.expressions import Expression
from processes.engine.interpreter.faults import codes_caught, raise_error
from processes.engine.interpreter.run import Run
from processes.engine.interpreter.scopes import terminate_all
from processes.engine.interpreter.tokens import Token
from processes.engine.interpreter.variables import as_variables, mapped, mapped_or_all
from processes.engine.interpreter.waits import UNCLAIMED_AFTER, Names, as_name, patience, short_text
from processes.engine.nodes import CallActivity, IntegrationTask, UserTask, WorkerTask
from processes.engine.stimuli import Outcome, Stimulus

OPERATORS = Audience(roles=(Role.OPERATE.value,))


def ask_person(run: Run, token: Token, task: UserTask) -> None:
    names = run.names(token)
    label, audience = _label(task, names), _audience(task, names)
    run.wait(
        token,
        WaitKind.PERSON,
        task.id,
        label=label,
        stuck_after=patience(task.stuck_after),
        audience=audience,
    )


def offer_job(run: Run, token: Token, task: WorkerTask) -> None:
    names = run.names(token)
    mapped(task.inputs, names)  # Fail here, where it shows, and not each time a worker asks for the job.
    topic = _required(task.topic, names, "topic")
    run.wait(token, WaitKind.JOB, topic, stuck_after=patience(task.stuck_after, UNCLAIMED_AFTER))


def job_variables(run: Run, token: Token, task: WorkerTask) -> Data:
    return {} if task.withhold_variables and not task.inputs else mapped_or_all(task.inputs, run.names(token))


def call_integration(run: Run, token: Token, task: IntegrationTask) -> None:
    wait = run.wait(token, WaitKind.REPLY, task.integration, stuck_after=patience(task.stuck_after))
    run.commands.append(
        Command(task.integration, mapped_or_all(task.inputs, run.names(token)), wait=wait.number)
    )


def call_flow(run: Run, token: Token, call: CallActivity) -> None:
    names = run.names(token)
    flow = _required(call.flow, names, "called flow")
    data = (dict(names) if call.inherit_variables else {}) | mapped(call.inputs, names)
    inherited_key = run.request.business_key if call.inherit_business_key else None
    business_key = short_text(call.business_key, names) if call.business_key else inherited_key
    wait = run.wait(token, WaitKind.CHILD, flow, stuck_after=patience(call.stuck_after))
    run.children.append(Child(wait.number, flow, data, business_key or None, codes_caught(run, token)))


def take_result(run: Run, token: Token, answer: Stimulus) -> None:
    task, result = run.node(token), as_variables(answer.data)
    if answer.outcome is Outcome.TERMINATE:
        run.last_node = token.node
        terminate_all(run)
    elif answer.outcome is Outcome.ERROR:
        _take_error(run, token, answer.name, result)
    else:
        if isinstance(task, CallActivity) and task.local_outputs:
            token.variables |= mapped(task.outputs, result)
        elif isinstance(task, CallActivity):
            run.variables.assign(token, mapped(task.outputs, result))
        elif isinstance(task, WorkerTask | IntegrationTask):
            run.variables.assign(token, mapped_or_all(task.outputs, result))
        else:
            run.variables.assign(token, result)
        run.complete(token)


def _take_error(run: Run, token: Token, code: str, details: Data) -> None:
    task, uncaught = run.node(token), None
    if isinstance(task, WorkerTask):
        run.variables.assign(token, details)
    elif isinstance(task, IntegrationTask):
        message = f"{task.integration} refused the call, and no error event catches that."
        uncaught = StepError("UNHANDLED_REFUSAL", message)
    raise_error(run, token, code, details, uncaught=uncaught)


def _required(expression: Expression, names: Names, what: str) -> str:
    if text := short_text(expression, names):
        return text
    raise StepError("EMPTY_KEY", f"The {what} `{expression.source}` is empty.")


def _label(task: UserTask, names: Names) -> str:
    """As in Flowable, a name that cannot be worked out is shown as it is written."""
    try:
        return task.label.text(names) if task.label else task.name
    except StepError:
        return task.name


def _audience(task: UserTask, names: Names) -> Audience | None:
    if not (task.assignee or task.candidate_users or task.candidate_groups):
        return None
    assignees = [short_text(task.assignee, names)] if task.assignee else []
    users = _distinct([*assignees, *_candidates(task.candidate_users, names)])
    roles = _distinct(list(_candidates(task.candidate_groups, names)))
    return Audience(roles, users) if roles or users else OPERATORS


def _candidates(expressions: Sequence[Expression], names: Names) -> Iterator[str]:
    for expression in expressions:
        value = expression(names)
        listed: Json = (
            value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        )
        for candidate in listed:
            yield as_name(candidate, expression).strip()


def _distinct(candidates: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, candidates)))
