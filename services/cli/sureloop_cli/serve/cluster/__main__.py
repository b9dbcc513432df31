import sys
from typing import Annotated

import typer

from sureloop_cli.main import DEFAULT_DATA, Data, Folders, checked_settings

app = typer.Typer(pretty_exceptions_enable=False, add_completion=False)


@app.command()
def cluster(
    folders: Folders = None,
    data: Data = DEFAULT_DATA,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The gateway's port.")] = 8000,
) -> None:
    """Run each service as a process of its own, on real Kafka, PostgreSQL, Redis and MinIO."""
    from sureloop_cli.serve.cluster.launch import run_cluster
    from sureloop_cli.servers import ServerFailed, ServerUnavailable

    try:
        with checked_settings() as settings:
            run_cluster(settings, folders or [], data, port)
    except ServerUnavailable as error:
        sys.exit(f"A server could not be obtained. {error}")
    except ServerFailed as error:
        sys.exit(str(error))


app(prog_name="python -m sureloop_cli.serve.cluster")
