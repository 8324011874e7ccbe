description: A release that is 30 minutes overdue is chased, and still heard when it comes.
models: [../goods-receipt/position-deadline.bpmn]
steps:
  - start: {process: position-deadline, as: position, variables: {deliveryId: D-1}}
  - complete: {instance: position, activity: reserve-bin}
  - advance: PT30M
  - expect: {instance: position, waiting: [await-release, chase-release]}
  - message: {name: position-released, where: {deliveryId: D-1}, all: true}
  - expect: {instance: position, waiting: [book-stock, chase-release]}
