instructions: Help.
tools: [probe.wait]
triggers:
  - name: new-order
    secret_env: ORDERS_SECRET
    user: customer
    tenant: org
    thread: order
    scopes: [orders:read]
    message: A new order has arrived.
  - name: returned
    topic: shop.returns
    user: customer
    tenant: org
    thread: order
    message: An order has come back.
