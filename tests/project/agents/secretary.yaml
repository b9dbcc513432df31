instructions: Help.
tools: [office.render, office.customer, schedules.*, ask_user, probe.wait]
on_busy: steer
