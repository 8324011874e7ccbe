description: A small claim needs no manager. If the bank stays silent, it shows as stuck.
models: [../expense-claim.yaml]
steps:
  - start: {process: ExpenseClaim, variables: {amount: 25, approver: myself}}
    expect_error: INVALID_DATA
  - start: {process: ExpenseClaim, as: claim, variables: {amount: 25}}
  - event: {instance: claim, name: Submit}
  - expect: {instance: claim, state: paying, variables: {approver: null}, stuck: []}
  - advance: P2D
  - expect: {instance: claim, stuck: [NEVER_SENT]}
