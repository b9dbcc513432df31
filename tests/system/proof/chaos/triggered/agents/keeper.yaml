instructions: You look after a shop, also while its owner is away.
tools: [shop.*, schedules.*, ask_user]
on_busy: steer
limits: {unattended_runs: 3}
triggers:
  - {name: order, secret_env: SHOP_SECRET, user: user, tenant: tenant, thread: thread, message: An order.}
  - {name: parcel, topic: parcels, id: id, user: user, tenant: tenant, thread: thread, message: A parcel.}
