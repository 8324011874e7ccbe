description: A claim that nobody reviews goes back to its owner, and is withdrawn in the end.
models: [../expense-claim.yaml]
steps:
  - start: {process: ExpenseClaim, as: claim, variables: {amount: 80}}
  - event: {instance: claim, name: Submit}
  - advance: P14D
  - expect: {instance: claim, state: draft, variables: {submissions: 1}}
  - advance: P30D
  - expect: {instance: claim, state: withdrawn, ended: true}
