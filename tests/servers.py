"""Real servers on loopback, for the tests and benchmarks of sources."""

import logging
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def aws_settings(port):
    """With these, a client asks no other address."""
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "ACCESS_KEY_ID": "dummy-key",
        "SECRET_ACCESS_KEY": "dummy-secret",
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    return {f"AWS_{name}": value for name, value in settings.items()}


@contextmanager
def s3_server():
    """Gives moto's port."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield server.get_host_and_port()[1]
    finally:
        server.stop()


@contextmanager
def postgres_server(password):
    """Gives the port of Debian's PostgreSQL, whose user is `ml`. It will not run as root."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ml", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def kafka_cluster(brokers=3, compression="none"):
    """A producer, which holds librdkafka's mock cluster while it lives, and its address."""
    from confluent_kafka import Producer

    settings = {"log_level": 0, "enable.metrics.push": False}
    producer = Producer(
        {"test.mock.num.brokers": brokers, "compression.type": compression, **settings}
    )
    broker = producer.list_topics(timeout=10).brokers[1]
    return producer, f"{broker.host}:{broker.port}"
