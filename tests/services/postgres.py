"""A PostgreSQL server of the tests' own."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import free_port, program, wait_for

PASSWORD = "s3cret-of-the-tests"
UNPRIVILEGED = "nobody" if os.getuid() == 0 else None  # Both servers refuse to run as root.


class Postgres:
    def __init__(self, folder):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        self._programs = (installed[-1] if installed else Path(program("pg_ctl"))).parent
        self._folder, self._data = folder, folder / "data"
        self._user = UNPRIVILEGED
        self._numbers = itertools.count()
        self.port = free_port()
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        login = ("--username=oddlot", "--auth=scram-sha-256", "--pwfile=password")
        self._run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *login)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self, mode="fast"):
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def new_database(self):
        """The URL of an empty schema, which is much quicker to make and delete than a whole database."""
        import psycopg

        url, name = f"postgresql://oddlot:{PASSWORD}@127.0.0.1:{self.port}/postgres", f"test{next(self._numbers)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _run(self, name, *arguments):
        command = [self._programs / name, "-D", self._data, *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def pgbouncer(server):
    """The URL of a new database, through PgBouncer in transaction mode. Its sessions are in another time zone."""
    import psycopg

    executable, port = shutil.which("pgbouncer", path="/usr/sbin") or program("pgbouncer"), free_port()
    with psycopg.connect(server.new_database(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE pooled{port}")
        connection.execute(f"ALTER DATABASE pooled{port} SET TIME ZONE 'Asia/Tokyo'")
    with tempfile.TemporaryDirectory(prefix="oddlot-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"oddlot" "{PASSWORD}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "pool_mode": "transaction",
            # Nothing outlasts a transaction, as if each got another session.
            "server_reset_query_always": 1,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
        Path(folder, "ini").write_text("\n".join(lines + [f"{key} = {value}" for key, value in settings.items()]))
        with subprocess.Popen([executable, "--quiet", "ini"], cwd=folder, user=UNPRIVILEGED) as process:
            try:
                wait_for(lambda: _listens(port), 30)
                yield f"postgresql://oddlot:{PASSWORD}@127.0.0.1:{port}/pooled{port}"
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it must start it again."""
    with tempfile.TemporaryDirectory(prefix="oddlot-postgres-") as folder:
        server = Postgres(Path(folder))
        server.start()
        yield server
        server.stop("immediate")


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
