"""Cases: conversations in files, which `sureloop eval` plays as tests."""
