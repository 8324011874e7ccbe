description: A position that is still reserving its bin misses a plain signal, and shows as stuck at once.
models: [../goods-receipt/delivery.bpmn, ../goods-receipt/position.bpmn]
steps:
  - start: {process: delivery, as: delivery, key: D-1, variables: {deliveryId: D-1}}
  - start: {process: position, as: quick, variables: {deliveryId: D-1}}
  - start: {process: position, as: slow, variables: {deliveryId: D-1}}
  - complete: {instance: delivery, activity: start-positions}
  - complete: {instance: quick, activity: reserve-bin}
  - message: {name: delivery-note-approved, key: D-1}
  - complete: {instance: slow, activity: reserve-bin}
  - expect: {instance: quick, waiting: [book-stock]}
  - expect: {instance: slow, waiting: [await-release], stuck: [MISSED]}
