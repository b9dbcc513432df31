from sureloop_cli.main import app

app(prog_name="sureloop")
