"""Starts the app's server: on loopback, or on another address behind a password."""

import os
import platform
import socket
from pathlib import Path

from lab.app.basic_auth import PASSWORD_VARIABLE
from lab.errors import UserError
from lab.notebook.layout import NotebookLayout

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
MIN_PASSWORD_LENGTH = 12

# Streamlit's defaults listen on every interface, accept any Host header, send usage statistics, show
# tracebacks and look up the machine's public address. Flags override its configuration files.
STREAMLIT_FLAGS = [
    "--server.enableCORS=true",
    "--server.enableXsrfProtection=true",
    "--server.headless=true",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--client.showErrorDetails=none",
    "--client.toolbarMode=minimal",
    "--runner.magicEnabled=false",
    "--theme.primaryColor=#2563a8",
]


def serve_app(
    notebook: Path, port: int | None = None, address: str = LOOPBACK_HOSTS[0], tls: tuple[Path, Path] | None = None
) -> None:
    """Serve the app until interrupted. `notebook` need not exist yet. `tls` is a certificate file and its key file."""
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if (password or address not in LOOPBACK_HOSTS) and len(password) < MIN_PASSWORD_LENGTH:
        raise UserError(
            f"to serve other machines, set {PASSWORD_VARIABLE} to at least {MIN_PASSWORD_LENGTH} characters"
        )
    if NotebookLayout(notebook).marker.exists():
        NotebookLayout(notebook).check_format()
    if port:
        try:
            socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
        except OSError as error:
            raise UserError(f"cannot serve on port {port}: {error.strerror}; omit --port to use a free one") from None
    from streamlit.web import cli

    browser_host = platform.node() if address in ("0.0.0.0", "::", "") else address
    flags = [*STREAMLIT_FLAGS, f"--server.address={address}", f"--browser.serverAddress={browser_host}"]
    if not password:  # otherwise a web page could reach the lab by DNS rebinding
        flags += [f"--server.allowedHosts={host}" for host in LOOPBACK_HOSTS]
    if port:
        flags.append(f"--server.port={port}")
    if tls:
        flags += [f"--server.sslCertFile={tls[0]}", f"--server.sslKeyFile={tls[1]}"]
    os.environ["SPEECHRIG_NOTEBOOK"] = str(notebook.absolute())
    cli.main(["run", str(Path(__file__).with_name("server.py")), *flags], prog_name="streamlit")
