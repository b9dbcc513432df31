instructions: Help.
tools: [office.pay_back, office.close_account, office.customer]
