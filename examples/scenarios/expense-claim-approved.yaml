description: A manager approves a claim, but never their own, and the bank confirms the payment.
models: [../expense-claim.yaml]
steps:
  - start: {process: ExpenseClaim, as: claim, key: C-1, actor: ann, variables: {amount: 120.50}}
  - event: {instance: claim, name: Submit, actor: ann}
  - expect: {instance: claim, state: review}

  - event: {instance: claim, name: Approve, actor: bob}
    expect_error: FORBIDDEN
  - event: {instance: claim, name: Approve, actor: ann, roles: [manager]}
    expect_error: GUARD_NOT_SATISFIED
  - event: {instance: claim, name: Approve, actor: max, roles: [manager]}
  - expect: {instance: claim, state: paying, variables: {approver: max}}

  - message: {name: PaymentConfirmed, key: C-1, variables: {reference: B-77}}
  - expect: {instance: claim, state: paid, ended: true, variables: {bank_reference: B-77}}
