description: With a correlation key, a late position hears its release, and another delivery's does not.
models: [../goods-receipt/delivery-keyed.bpmn, ../goods-receipt/position-keyed.bpmn]
steps:
  - start: {process: delivery-keyed, as: delivery, key: D-1, variables: {deliveryId: D-1}}
  - start: {process: position-keyed, as: slow, variables: {deliveryId: D-1}}
  - start: {process: position-keyed, as: other, variables: {deliveryId: D-2}}
  - complete: {instance: delivery, activity: start-positions}
  - complete: {instance: other, activity: reserve-bin}
  - message: {name: delivery-note-approved, key: D-1}
  - complete: {instance: slow, activity: reserve-bin}
  - expect: {instance: slow, waiting: [book-stock]}
  - expect: {instance: other, waiting: [await-release], stuck: []}
