process: Notice
description: Sends one command through the outbox.
events:
  Close: {payload: {}}
initial_state: open
states:
  open:
    emit_command: {integration: receiver, input: {notice: request.id, content: request.data}}
    on: {Close: {to: closed}}
  closed: {terminal: true}
