instructions: Your audit is long.
tools: [big_audit]
finish: {requires: [{tool: big_audit, where: can_finish}]}
