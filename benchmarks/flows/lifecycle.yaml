process: Lifecycle
description: Three events, each of which stores its payload.
context: {last: "object?"}
events:
  Step0: &step {payload: {amount: integer, remark: string, labels: "array<string>"}}
  Step1: *step
  Step2: *step
initial_state: step0
states:
  step0:
    on: {Step0: {to: step1, update_context: {last: event.data}}}
  step1:
    on: {Step1: {to: step2, update_context: {last: event.data}}}
  step2:
    on: {Step2: {to: end, update_context: {last: event.data}}}
  end: {terminal: true}
